//! The JSON Schema of flow files, made from the settings types.

use flyball_component::{Registry, schema_of};
use serde_json::{Map, Value, json};

use crate::load::{CommonKeys, FlowFile};

/// The schema for editors. It lets any workflow pass, since those have the specification's.
pub fn flow_schema(registry: &Registry) -> String {
    let mut keys = properties(&schema_of::<CommonKeys>().to_value());
    for verb in registry.verbs() {
        keys.insert(verb.name.into(), as_written(&(verb.schema)().to_value()));
    }
    let one_verb = Vec::from_iter(registry.verbs().iter().map(|verb| json!({"required": [verb.name]})));
    let step =
        json!({"type": "object", "properties": keys, "additionalProperties": false, "oneOf": one_verb});
    let flow = json!({"properties": properties(&schema_of::<FlowFile>().to_value()), "required": ["steps"], "additionalProperties": false});
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A Flyball flow",
        "type": "object",
        "if": {"required": ["document"]},
        "else": flow,
        "definitions": {
            "steps": {"type": "array", "minItems": 1, "items": step},
            "computed": {"type": "string", "pattern": "\\$\\{"},
        },
    });
    format!("{schema:#}\n")
}

fn properties(schema: &Value) -> Map<String, Value> {
    let written = |(name, setting): (&String, &Value)| match &**name {
        "steps" => (
            name.clone(),
            json!({"description": setting["description"], "allOf": [{"$ref": "#/definitions/steps"}]}),
        ),
        _ => (name.clone(), as_written(setting)),
    };
    schema["properties"].as_object().into_iter().flatten().map(written).collect()
}

/// The reader takes more than a type says: `${ }` for any setting, any scalar for text, one item for a list, and the main
/// setting for all of them.
fn as_written(schema: &Value) -> Value {
    let kind = schema["type"].as_str().or(schema["type"][0].as_str());
    let mut forms = match (kind, schema["format"].as_str()) {
        (_, Some("templates")) | (None, _) => vec![json!({})],
        _ if schema["enum"].is_array() => vec![json!({"enum": schema["enum"]})],
        (Some("string"), _) => vec![json!({"type": ["string", "number", "boolean"]})],
        (Some("array"), _) => vec![
            json!({"type": "array", "items": as_written(&schema["items"])}),
            as_written(&schema["items"]),
        ],
        (Some("object"), _)
            if schema["additionalProperties"].is_object() || schema["additionalProperties"] == true =>
        {
            vec![
                json!({"type": "object", "additionalProperties": as_written(&schema["additionalProperties"])}),
            ]
        }
        (Some("object"), _) => {
            let settings = properties(schema);
            let main =
                settings.values().next().map(|main| json!({"not": {"type": "object"}, "allOf": [main]}));
            let required = schema["required"].as_array().cloned().unwrap_or_default();
            [json!({"type": "object", "properties": settings, "required": required, "additionalProperties": false})].into_iter().chain(main).collect()
        }
        (Some(kind), _) => vec![json!({"type": kind})],
    };
    forms.extend([json!({"$ref": "#/definitions/computed"}), json!({"type": "null"})]);
    let description = schema["description"]
        .as_str()
        .map(|text| ("description".to_string(), text.replace('\n', " ").into()));
    Value::Object(description.into_iter().chain([("anyOf".into(), forms.into())]).collect())
}
