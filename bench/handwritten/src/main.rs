//! `handwritten ORDERS OUTPUT`: typed structs, borrowed strings, all cores, and order kept.

use std::borrow::Cow;
use std::error::Error;
use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Condvar, Mutex};

use serde::{Deserialize, Serialize};

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const BLOCK_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
struct Order<'a> {
    id: u64,
    #[serde(borrow)]
    status: Cow<'a, str>,
    #[serde(borrow)]
    customer: Customer<'a>,
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Customer<'a> {
    id: u64,
    #[serde(borrow)]
    country: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Item {
    qty: i64,
    price: i64,
}

#[derive(Serialize)]
struct Priced<'a> {
    id: u64,
    customer: u64,
    country: &'a str,
    total: i64,
}

struct Input {
    file: File,
    partial_line: Vec<u8>,
    blocks: usize,
}

impl Input {
    /// Fills `block` with whole lines, and gives its number.
    fn next(&mut self, block: &mut Vec<u8>) -> Outcome<usize> {
        block.clear();
        block.append(&mut self.partial_line);
        (&self.file).take(BLOCK_BYTES).read_to_end(block)?;
        let end = memchr::memrchr(b'\n', block).map_or(block.len(), |last| last + 1);
        self.partial_line.extend(block.drain(end..));
        self.blocks += 1;
        Ok(self.blocks - 1)
    }
}

fn price(block: &[u8], out: &mut Vec<u8>) -> Outcome {
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', block) {
        let line = &block[std::mem::replace(&mut start, end + 1)..end];
        let Order { id, status, customer, items } = sonic_rs::from_slice(line)?;
        if status != "cancelled" {
            let total = items.iter().map(|item| item.qty * item.price).sum();
            sonic_rs::to_writer(
                &mut *out,
                &Priced { id, customer: customer.id, country: &customer.country, total },
            )?;
            out.push(b'\n');
        }
    }
    Ok(())
}

fn main() -> Outcome {
    let [_, input, output] = &Vec::from_iter(std::env::args())[..] else {
        return Err("give two paths".into());
    };
    let input = Mutex::new(Input { file: File::open(input)?, partial_line: Vec::new(), blocks: 0 });
    let (output, written, turn) = (File::create(output)?, Mutex::new(0), Condvar::new());
    let work = || -> Outcome {
        let (mut block, mut out) = (Vec::new(), Vec::new());
        loop {
            let number = input.lock().unwrap().next(&mut block)?;
            if block.is_empty() {
                return Ok(());
            }
            out.clear();
            price(&block, &mut out)?;
            let mut written = turn.wait_while(written.lock().unwrap(), |written| *written != number).unwrap();
            (&output).write_all(&out)?;
            *written += 1;
            turn.notify_all();
        }
    };
    let cores = std::thread::available_parallelism()?.get();
    std::thread::scope(|scope| {
        for _ in 0..cores {
            scope.spawn(|| {
                work().unwrap_or_else(|error| {
                    eprintln!("{error}");
                    std::process::exit(1)
                })
            });
        }
    });
    Ok(())
}
