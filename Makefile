# The project's build, test and release commands. `make help` lists them.

VENV := .cache/venv/bin
TARGET := $(or $(CARGO_TARGET_DIR),target)
OPERATOR := $(TARGET)/debug/lbsteward
RELEASE := $(TARGET)/release/lbsteward
DIST := target/dist

# Tests spend most of their time waiting, so eight are needed to keep two cores busy. More would
# only add load, because each running test polls, and its operator keeps reading the cloud.
export RUST_TEST_THREADS ?= 8

# $(call need,PROGRAM,ADVICE) stops with one line if PROGRAM is not installed.
need = $(if $(shell command -v $(1)),,$(error $(1) is missing: $(2)))

.DEFAULT_GOAL := help
.PHONY: help demo sandbox test test-fast walk lint bench docs manifests image dist clean stage fetch operator optimised python rust

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
	@echo "With BINARY=PATH, demo, sandbox, image and dist use that binary instead of building one."

demo: $(if $(BINARY),python,stage) ## Watch tags reach a load balancer and stay there, in a local sandbox
	@tools/demo/run play $(or $(BINARY),$(OPERATOR))

sandbox: $(if $(BINARY),python,stage) ## Start a local cluster with the operator, and leave it running for you to try
	@tools/demo/run up $(or $(BINARY),$(OPERATOR))

test: rust fetch ## Run every test, or those whose names contain FILTER=...
	LBSTEWARD_TEST_STEPS=$${LBSTEWARD_TEST_STEPS:-20000} cargo test --locked --workspace --no-fail-fast $(FILTER)

test-fast: rust ## Run only the core crate's tests, which take seconds and need no server
	LBSTEWARD_TEST_STEPS=$${LBSTEWARD_TEST_STEPS:-1000} cargo test --locked -p lbsteward-core -q $(FILTER)

walk: rust fetch ## Test a long random sequence of edits and faults; set SEED=... and STEPS=... to choose it
	WALK_SEED=$(or $(SEED),$(shell date +%s)) WALK_STEPS=$(or $(STEPS),300) \
		cargo test --locked --test e2e walk:: -- --nocapture

lint: rust fetch ## Check formatting, lints, types, the layout, licences, the workflow and the single TLS stack
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	python3 tools/structure.py
	tools/run cargo-deny --locked check licenses bans sources
	$(VENV)/ruff format --check tests/sandbox tools
	$(VENV)/ruff check tests/sandbox tools
	$(VENV)/mypy
	MYPYPATH=tools $(VENV)/mypy tests/sandbox/run
	MYPYPATH=tools $(VENV)/mypy tools/demo/run
	MYPYPATH=tools $(VENV)/mypy tools/release/run
	tools/run shellcheck tools/image
	tools/run actionlint -shellcheck 'tools/run shellcheck' -pyflakes '' .github/workflows/*.yaml

docs: python ## Build the manual as a searchable site, in target/docs
	rm -rf target/docs
	tools/run python -m manual target/docs

manifests: rust python ## Regenerate crds/ from the Rust types, then the chart, bundle and catalog
	cargo run --locked -q -- crds --output-dir crds
	tools/run python -m manifests \
		$(OPERATOR_IMAGE:%=--image %) $(BUNDLE_IMAGE:%=--bundle-image %)

image: python $(if $(BINARY),,optimised) ## Pack the release binary as an OCI archive, target/lbsteward-image.tar
	tools/image $(or $(BINARY),$(RELEASE)) target/lbsteward-image.tar

dist: rust python $(if $(BINARY),,optimised) ## Pack the archive, image, chart, bundles, SBOM and checksums in target/dist
	tools/release/run pack $(or $(BINARY),$(RELEASE)) $(DIST)

bench: rust fetch ## Benchmark the release build; SIZES="1000 10000 estate alb audit nlb sweep check" selects benchmarks
	cargo bench --locked --bench scale -- $(SIZES)

clean: ## Remove the build and the fetched tools
	rm -rf target .cache .mypy_cache .ruff_cache

# The downloads run beside the build, which keeps only one core busy for much of its time.
stage: rust python
	@$(MAKE) --no-print-directory --jobs=2 fetch operator

fetch: python
	@tests/sandbox/run fetch

operator: rust
	MAKEFLAGS= cargo build --locked

optimised: rust
	cargo build --locked --release

python:
	@:$(call need,python3,install Python 3.10 or newer (Debian: python3 python3-venv))

rust:
	@:$(call need,cargo,install Rust from https://rustup.rs)
	@:$(call need,$(firstword $(CC)),install a C compiler (Debian: build-essential))
