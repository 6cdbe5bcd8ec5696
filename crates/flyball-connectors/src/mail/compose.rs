//! Puts a mail together. No text of a message can add a header to it.

use lettre::Message;
use lettre::message::{Mailbox, Mailboxes, MultiPart, SinglePart};

/// A line of a header has at most 998 characters, and a subject without spaces cannot be folded.
const MAX_SUBJECT_CHARACTERS: usize = 500;

/// The sender and the recipients of a mail.
#[derive(Clone)]
pub struct Heading {
    from: Mailbox,
    to: Vec<Mailbox>,
}

impl Heading {
    /// Each text in `to` may have several addresses, with commas or semicolons between them. The error is for users.
    pub fn new(from: &str, to: &[String]) -> Result<Self, String> {
        Ok(Self { from: sender(from)?, to: recipients(to)? })
    }

    /// One for each recipient.
    pub fn split(&self) -> Vec<Self> {
        self.to.iter().map(|to| Self { from: self.from.clone(), to: vec![to.clone()] }).collect()
    }

    /// A mail of plain text.
    pub fn compose(
        &self,
        subject: &str,
        body: String,
        attachments: Vec<SinglePart>,
    ) -> Result<Message, String> {
        let id = format!("<{:032x}@{}>", fastrand::u128(..), self.from.email.domain());
        let mut builder = Message::builder().from(self.from.clone()).message_id(Some(id));
        for recipient in &self.to {
            builder = builder.to(recipient.clone());
        }
        let mut subject = subject.trim().replace(char::is_control, " ");
        if let Some((end, _)) = subject.char_indices().nth(MAX_SUBJECT_CHARACTERS) {
            subject.replace_range(end.., "...");
        }
        let builder = builder.subject(subject);
        let text = SinglePart::plain(body);
        let mail = if attachments.is_empty() {
            builder.singlepart(text)
        } else {
            builder.multipart(
                attachments.into_iter().fold(MultiPart::mixed().singlepart(text), MultiPart::singlepart),
            )
        };
        mail.map_err(|error| format!("the mail cannot be made: {error}"))
    }
}

pub(super) fn sender(text: &str) -> Result<Mailbox, String> {
    text.trim().parse().map_err(|_| not_an_address("from", text))
}

pub(super) fn recipients(texts: &[String]) -> Result<Vec<Mailbox>, String> {
    let mut all = Vec::new();
    for text in
        texts.iter().map(|text| text.trim_matches([' ', '\n', ',', ';'])).filter(|text| !text.is_empty())
    {
        // A semicolon between quotes is a part of a name.
        let parts = text
            .split('"')
            .enumerate()
            .map(|(index, part)| if index % 2 == 0 { part.replace(';', ",") } else { part.into() });
        all.extend(
            Vec::from_iter(parts).join("\"").parse::<Mailboxes>().map_err(|_| not_an_address("to", text))?,
        );
    }
    if all.is_empty() {
        return Err("`to` has no address".into());
    }
    Ok(all)
}

fn not_an_address(setting: &str, text: &str) -> String {
    format!(
        "`{setting}` must be an address such as `ops@example.com` or `Orders <orders@example.com>`, not `{text:.100}`"
    )
}
