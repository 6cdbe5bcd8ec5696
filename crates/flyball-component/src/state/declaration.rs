use flyball_json::Value;

/// What a step says about its state, so that a later run can tell whose it is and whether it still fits.
#[derive(Clone, Debug)]
pub struct StateDeclaration {
    /// The step's name, after those of the named steps around it.
    pub step: String,
    /// Whether the flow gives that name, which otherwise changes with the step's position.
    pub is_named: bool,
    /// The step's verb.
    pub verb: String,
    /// What the state is.
    pub kind: StateKind,
    /// The verb and its settings. It finds the state of a step that has no name, or had none.
    pub description: String,
    /// The settings that the state is meaningless without, and their values. One that is not given is empty.
    pub identity: Vec<(String, String)>,
}

/// What a step's state is, which decides how long it is kept and what is lost with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateKind {
    /// How far a source has read. It ends with the run.
    Position,
    /// How far a sink has written. It ends with the run, and nothing is lost without it.
    Output,
    /// Messages that are held back. It ends with the run, and is never given up before that.
    Messages,
    /// What is known of earlier messages. It is kept for later runs.
    Keys,
    /// The messages that a source has had, and that its server may deliver again. No message is lost without it.
    Receipts,
    /// Where a buffer's messages are. It ends with the run, and is not given up while there are any.
    Buffer,
}

impl StateKind {
    /// Whether it holds messages, or what is known of them.
    pub fn is_of_messages(self) -> bool {
        matches!(self, Self::Messages | Self::Keys | Self::Buffer)
    }
}

/// The values of the settings with these `names`, the first of which a lone value stands for.
pub fn identity_settings(settings: &Value, names: &[&str]) -> Vec<(String, String)> {
    let value_of = |position: usize, name: &str| match settings {
        Value::Object(_) => settings.field(name),
        lone => (position == 0).then_some(lone),
    };
    let setting = |(position, &name): (usize, &&str)| {
        let value = value_of(position, name).filter(|value| !matches!(value, Value::Null));
        (name.to_string(), value.map(|value| normalized(&value.to_text())).unwrap_or_default())
    };
    names.iter().enumerate().map(setting).collect()
}

/// An expression is the same with and without `${ }` around it.
fn normalized(text: &str) -> String {
    let text = text.trim();
    let inside = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    inside.unwrap_or(text).trim().into()
}
