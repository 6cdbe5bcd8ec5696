//! The `flyball` command.

/// Messages are made on one thread and often freed on another, which this allocator is quick at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    flyball::main(flyball::Registry::new())
}
