//! Reads all events of an XML file, and counts its `order` elements.

use std::fs::File;
use std::io::BufReader;

use quick_xml::Reader;
use quick_xml::events::Event;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = File::open(std::env::args().nth(1).ok_or("name a file")?)?;
    let (mut reader, mut buffer, mut orders) =
        (Reader::from_reader(BufReader::with_capacity(256 << 10, file)), Vec::new(), 0);
    loop {
        match reader.read_event_into(&mut buffer)? {
            Event::Start(tag) if tag.local_name().as_ref() == "order" => orders += 1,
            Event::Eof => break,
            _ => {}
        }
        buffer.clear();
    }
    println!("{orders}");
    Ok(())
}
