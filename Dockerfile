# Builds the image with Docker or Podman. `make image` packs the same program into an image without
# a container engine.
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/lbsteward /lbsteward
COPY LICENSE /licenses/LICENSE
USER 65532:65532
ENTRYPOINT ["/lbsteward"]
