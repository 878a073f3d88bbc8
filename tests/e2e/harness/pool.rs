//! Reusable sandboxes, for tests that need a whole cluster but leave it usable for the next test.

use parking_lot::{Condvar, Mutex};

use super::sandbox::Sandbox;

/// The maximum number of sandboxes that one pool runs at a time.
const MOST: usize = 3;

/// Starts another sandbox when tests queue up, and stops all but one when the queue is empty.
pub struct Pool {
    flags: &'static [&'static str],
    stock: Mutex<Stock>,
    changed: Condvar,
}

struct Stock {
    free: Vec<&'static Sandbox>,
    /// The number of sandboxes, including those that are in use or still starting.
    sandboxes: usize,
    waiting_tests: usize,
}

/// Exclusive use of a sandbox, until this value is dropped.
pub struct Turn {
    pool: &'static Pool,
    /// This is `None` only while the sandbox starts.
    sandbox: Option<&'static Sandbox>,
}

impl Pool {
    pub const fn new(flags: &'static [&'static str]) -> Self {
        Self {
            flags,
            stock: Mutex::new(Stock {
                free: Vec::new(),
                sandboxes: 0,
                waiting_tests: 0,
            }),
            changed: Condvar::new(),
        }
    }

    pub fn take(&'static self) -> (&'static Sandbox, Turn) {
        // Create the `Turn` first. If the start panics, dropping it unblocks the other tests.
        let mut turn = Turn {
            pool: self,
            sandbox: self.free_sandbox_or_room(),
        };
        let start = || &*Box::leak(Box::new(Sandbox::start(self.flags)));
        (*turn.sandbox.get_or_insert_with(start), turn)
    }

    /// Waits for a free sandbox. Returns `None` if the caller must start a new one.
    fn free_sandbox_or_room(&self) -> Option<&'static Sandbox> {
        let mut stock = self.stock.lock();
        stock.waiting_tests += 1;
        let must_wait = |it: &mut Stock| {
            let is_worth_a_start = it.sandboxes < MOST && it.waiting_tests > it.sandboxes;
            it.free.is_empty() && !is_worth_a_start
        };
        self.changed.wait_while(&mut stock, must_wait);
        stock.waiting_tests -= 1;
        let free = stock.free.pop();
        stock.sandboxes += usize::from(free.is_none());
        free
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut stock = self.pool.stock.lock();
        let is_needed = stock.waiting_tests > 0 || stock.sandboxes == 1;
        match self.sandbox.take_if(|_| is_needed) {
            Some(sandbox) => stock.free.push(sandbox),
            None => stock.sandboxes -= 1,
        }
        drop(stock);
        self.pool.changed.notify_all();
        if let Some(spare) = self.sandbox {
            spare.stop();
        }
    }
}
