//! The specification's conformance kit, with its outside hosts replaced by a local service.

use flyball_yaml::{Document, Verbatim};
use serde_json::{Value, json};

use super::STATE;
use crate::service::{Request, Service, answer, json};
use crate::test_dir::{TestDir, shared};

fn pet_store(request: &Request) -> String {
    let pet = |id: u32| json!({"id": id, "name": "Rex", "status": "available"});
    let operation = |id, name, place| json!({"get": {"operationId": id, "parameters": [{"name": name, "in": place, "required": true}]}});
    let login = "Basic c2VydmVybGVzcy13b3JrZmxvdzpjb25mb3JtYW5jZS10ZXN0";
    match request.target.as_str() {
        "/v2/swagger.json" => json(json!({"swagger": "2.0", "basePath": "/v2", "paths": {
            "/pet/findByStatus": operation("findPetsByStatus", "status", "query"),
            "/pet/{petId}": operation("getPetById", "petId", "path"),
        }})),
        "/v2/pet/findByStatus?status=available" => json(json!([pet(1), pet(2)])),
        "/v2/pet/1" => json(pet(1)),
        "/v2/pet/2" => json(pet(2)),
        "/basic-auth/serverless-workflow/conformance-test" if request.headers["authorization"] == login => {
            json(json!({}))
        }
        _ => answer(404, &[], ""),
    }
}

fn yaml(text: &str) -> Value {
    serde_json::from_str(
        &Document::parse("text", text).unwrap().root().to_value(&Verbatim).unwrap().to_string(),
    )
    .unwrap()
}

/// Each step, with the text in triple quotes that follows it.
fn steps_of(scenario: &str) -> Vec<(&str, &str)> {
    let (mut steps, mut pieces) = (Vec::new(), scenario.split_once('\n').unwrap().1.split("\"\"\""));
    while let Some(lines) = pieces.next() {
        steps.extend(
            lines
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .map(|line| (line, "")),
        );
        if let Some(block) = pieces.next() {
            steps.last_mut().unwrap().1 = block.trim_start_matches("yaml");
        }
    }
    steps
}

fn play(scenario: &str) {
    let (dir, steps) = (TestDir::new(), steps_of(scenario));
    let input = steps.iter().find(|(step, _)| step.contains("workflow input is")).map_or("{}", |step| step.1);
    let run =
        dir.put("input.yaml", input).run(steps[0].1, &[&STATE[..], &["--input", "input.yaml"]].concat());
    let result: Value = serde_json::from_str(&run.out).unwrap_or_else(|_| panic!("{scenario}\n{}", run.err));
    let history = dir.shown("default")["history"].as_array().unwrap().clone();
    let started = history.iter().filter(|note| note["event"] == "started" && note["task"] != "/");
    let order: Vec<_> =
        started.map(|note| note["task"].as_str().unwrap().rsplit('/').next().unwrap()).collect();
    let at = |path: &str| result.pointer(&format!("/{}", path.replace('.', "/")));
    for (step, block) in steps.into_iter().skip_while(|(step, _)| !step.starts_with("Then")) {
        let quoted: Vec<_> = step.split('\'').skip(1).step_by(2).collect();
        let holds = match step.split(' ').skip(1).collect::<Vec<_>>()[..] {
            [.., "should", "complete"] => run.code == Some(0),
            [.., "should", "fault"] => run.code == Some(1),
            [.., "with", "output:"] => run.code == Some(0) && result == yaml(block),
            [.., "with", "error:"] => run.code == Some(1) && result == yaml(block),
            [.., "with", "value:"] => at(quoted[0]) == Some(&yaml(block)),
            [.., "containing", count, "items"] => {
                at(quoted[0]).and_then(Value::as_array).map(Vec::len) == count.parse().ok()
            }
            [_, _, _, _, "have", "properties", ..] => quoted.iter().all(|path| at(path).is_some()),
            [task, "should", "run", "first"] => order.first() == Some(&task),
            [task, "should", "run", "last"] => order.last() == Some(&task),
            [task, "should", "run", "after", other] => {
                order.iter().skip_while(|&&one| one != other).any(|&one| one == task)
            }
            _ => panic!("unknown step: {step}"),
        };
        assert!(holds, "{scenario}\n{step}\n{result}");
    }
}

#[test]
#[ignore = "needs the public sets"]
fn all_21_scenarios_pass() {
    let service = Service::start(pet_store);
    let files =
        std::fs::read_dir(shared().join("public/workflow-ctk")).unwrap().map(|entry| entry.unwrap().path());
    let mut played = 0;
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "feature")) {
        let text = std::fs::read_to_string(file).unwrap();
        let text = text
            .replace("https://petstore.swagger.io", &service.url)
            .replace("https://httpbin.org", &service.url);
        for scenario in text.split("Scenario:").skip(1) {
            let mut addresses =
                scenario.lines().filter(|line| line.contains("uri:") || line.contains("endpoint: "));
            assert!(addresses.all(|line| line.contains(&service.url)), "{scenario}");
            play(scenario);
            played += 1;
        }
    }
    assert_eq!(played, 21);
}
