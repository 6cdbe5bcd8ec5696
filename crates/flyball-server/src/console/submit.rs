//! The form that submits a job.

use maud::{Markup, html};

const EXAMPLE: &str = "steps:\n  - generate: {every: 10ms}\n  - delay: 50ms\n  - filter: . % 100 == 0\n  - log: 'message ${ . }'";

/// A choice that is left empty is left to the flow and the server.
fn choice(name: &str, values: &[&str]) -> Markup {
    html! { select name=(name) { option value="" { "as the flow says" } @for value in values { option { (value) } } } }
}

pub(super) async fn page() -> Markup {
    html! {
        div.title { h1 { "Submit a job" } }
        form #submit .card data-keep {
            div.columns {
                div {
                    label { "Flow or workflow" textarea name="text" rows="16" required spellcheck="false" placeholder=(EXAMPLE) {} }
                    label { "Or open its file" input name="main" type="file" accept=".yaml,.yml,.json"; }
                    label { "Files that it refers to" input name="others" type="file" multiple; }
                }
                div {
                    label {
                        "Job id" input name="id" placeholder="a new one";
                        small { "A flow or schedule with this id is replaced. A workflow's instance cannot be changed." }
                    }
                    fieldset {
                        legend { "Threading" }
                        label { "Model" (choice("model", &["automatic", "dynamic", "dedicated", "manual"])) }
                        label { "Threads" input name="threads" type="number" min="1" max="4096" placeholder="as the flow says"; }
                        label { "Elastic" (choice("elastic", &["true", "false"])) }
                    }
                    label { "Parameters of a flow, one on each line" textarea name="params" rows="3" spellcheck="false" placeholder="input=orders.jsonl" {} }
                    label { "Input of a workflow, as JSON" textarea name="input" rows="3" spellcheck="false" placeholder="{}" {} }
                }
            }
            p.mistake role="alert" {}
            button.primary { "Submit" }
        }
    }
}
