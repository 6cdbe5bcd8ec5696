use std::fmt::Write;

use flyball_component::Registry;

const INTRODUCTION: &str = "\
# Verbs

A single value in place of a verb's settings is its first setting. An *expression* is jq, bare or in `${ }`.
A *template* is text whose `${ }` may look at the message, and *templates* is any value with templates in it.
Other settings can use `$params` and `$ENV` in `${ }`.
[Flows](flows.md) has the keys that all steps share, and [Files](files.md) the formats.

This page is made from the verbs' settings types by `flyball verbs`.
";

/// The reference page of all verbs, in Markdown.
pub fn reference(registry: &Registry) -> String {
    let mut page = String::from(INTRODUCTION);
    for verb in registry.verbs() {
        let schema = (verb.schema)().to_value();
        let description = schema["description"].as_str().unwrap_or_default();
        let _ = write!(page, "\n## `{}`\n\n{description}\n", verb.name);
        let Some(settings) = schema["properties"].as_object() else { continue };
        page.push_str("\n| Setting | Kind | Meaning |\n|---|---|---|\n");
        for (name, setting) in settings {
            let kind = match (
                setting["format"].as_str(),
                setting["type"].as_str().or(setting["type"][0].as_str()),
            ) {
                (_, Some("integer")) => "number",
                (Some(format), _) => format,
                (_, Some("boolean")) => "true or false",
                (_, Some("object")) => "mapping",
                (_, Some("array")) => "list",
                _ => "text",
            };
            let required =
                schema["required"].as_array().is_some_and(|names| names.iter().any(|known| known == name));
            let need = if required { ", required" } else { "" };
            let meaning = setting["description"].as_str().unwrap_or_default().replace('\n', " ");
            let _ = writeln!(page, "| `{name}` | {kind}{need} | {} |", meaning.replace('|', "\\|"));
        }
    }
    page
}
