//! Times expressions on the lines of a file, with reading and writing timed apart from evaluating.
//!
//! `cargo bench -p flyball-jq -- /path/to/orders.jsonl '.items | length' …`

use std::borrow::Cow;
use std::error::Error;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use flyball_jq::{Machine, Program, Scope};
use flyball_json::{Object, Reader, Style};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MAX_LINES: usize = 20_000;
/// Few enough lines for their values to stay in the processor's cache.
const BATCH: usize = 64;
const ROUNDS: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let Some(path) = arguments.next() else {
        println!("Give a file of JSON lines, and then the expressions to time.");
        return Ok(());
    };
    let lines = BufReader::new(File::open(path)?).lines().take(MAX_LINES).collect::<Result<Vec<_>, _>>()?;
    println!("compile µs   read ns    run ns   drop ns  write ns");
    for source in arguments {
        let start = Instant::now();
        let program = Program::compile(&source, &Scope::new(Object::new()))?;
        let compile = start.elapsed().as_micros();
        let mut best = [Duration::MAX; 4];
        for _ in 0..ROUNDS {
            let times = time(&program, &lines)?;
            best = std::array::from_fn(|stage| best[stage].min(times[stage]));
        }
        let [read, run, drop, write] = best.map(|total| total.as_nanos() / lines.len() as u128);
        println!("{compile:10}{read:10}{run:10}{drop:10}{write:10}  {source}");
    }
    Ok(())
}

/// Dropping is timed on a second copy of the input, and is taken off the time for running, which includes it.
fn time(program: &Program, lines: &[String]) -> Result<[Duration; 4], Box<dyn Error>> {
    let needs = program.needs();
    let mut reader = Reader::new();
    let mut machine = Machine::default();
    let mut times = [Duration::ZERO; 4];
    let mut results = Vec::new();
    let mut json = Vec::new();
    for batch in lines.chunks(BATCH) {
        let mut read = || batch.iter().map(|line| reader.read(line, &needs)).collect::<Result<Vec<_>, _>>();
        let copies = read()?;
        let before = Instant::now();
        drop(copies);
        let start = Instant::now();
        let inputs = read()?;
        let read = Instant::now();
        for input in inputs {
            machine.run(program, Cow::Owned(input), &(), &mut |result| {
                results.push(result);
                ControlFlow::Continue(())
            })?;
        }
        let run = Instant::now();
        json.clear();
        results.drain(..).try_for_each(|result| flyball_json::write(&result, Style::AsRead, &mut json))?;
        let spans =
            [read - start, (run - read).saturating_sub(start - before), start - before, run.elapsed()];
        times = std::array::from_fn(|stage| times[stage] + spans[stage]);
    }
    Ok(times)
}
