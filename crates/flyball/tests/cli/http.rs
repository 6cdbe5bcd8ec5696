//! `call_http`: what is sent, and what comes of the answer.

use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustls::{ServerConnection, StreamOwned};
use serde_json::json;

use crate::service::{Service, answer, json};
use crate::test_dir::{Run, TestDir, json_lines, steps};

/// Runs `messages` through a call with these settings, in which `$params.base` is the service.
pub fn call(dir: &TestDir, base: &str, messages: &str, settings: &str, env: &[(&str, &str)]) -> Run {
    let flow = format!("params: {{base: '{base}'}}\n")
        + &steps(&["read_file: in.jsonl", &format!("call_http: {settings}"), "write_file: '-'"]);
    let mut command = dir.put("in.jsonl", messages).put("flow.yaml", flow).command(&["run", "flow.yaml"]);
    Run::of(command.envs(env.iter().copied()).spawn().unwrap())
}

/// Makes a server's sockets speak TLS, with a certificate that it puts in `authority.pem`.
pub fn with_tls(dir: &TestDir) -> impl Fn(TcpStream) -> StreamOwned<ServerConnection, TcpStream> + use<> {
    let rcgen::CertifiedKey { cert, signing_key } =
        rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    dir.put("authority.pem", cert.pem());
    #[allow(deprecated, reason = "the one provider that is built in will do")]
    let builder = rustls::ServerConfig::builder().with_no_client_auth();
    let config = Arc::new(
        builder
            .with_single_cert(vec![cert.der().clone()], signing_key.serialize_der().try_into().unwrap())
            .unwrap(),
    );
    move |socket| StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket)
}

#[test]
fn values_stay_values_in_a_url_and_the_result_goes_into_the_message() {
    let service = Service::start(|request| json(json!(request.target)));
    let settings = "\n  url: ${ $params.base }/c/${ .id }?q=${ .q }&n=${ \"a&b\" }\n  into: seen";
    let run = call(&TestDir::new(), &service.url, r#"{"id": "../é 1?", "q": "x=y&z#"}"#, settings, &[]);
    let seen = "/c/..%2F%C3%A9%201%3F?q=x%3Dy%26z%23&n=a%26b";
    assert_eq!(json_lines(&run.ok()), [json!({"id": "../é 1?", "q": "x=y&z#", "seen": seen})]);
    call(&TestDir::new(), &service.url, r#"{"id": "..", "q": 1}"#, settings, &[])
        .fails(1, &["in.jsonl:1:", "`..` cannot"]);
    call(&TestDir::new(), &service.url, r#"{"q": 1}"#, settings, &[]).fails(1, &["gave null"]);
    call(&TestDir::new(), &service.url, "7", "{url: '${ $params.base }', into: x}", &[])
        .fails(1, &["needs an object"]);
    assert_eq!(service.requests().len(), 1);
}

#[test]
fn a_body_is_json_text_or_a_form_and_effects_go_one_at_a_time_on_one_connection() {
    let service = Service::start(|_| answer(204, &[], ""));
    let cases = [
        ("method: put", "PUT", "application/json", r#"{"n":1.10,"s":"a b"}"#),
        (
            "body: {id: '${ .n }', tags: ['x${ .n }', 007]}",
            "POST",
            "application/json",
            r#"{"id":1.10,"tags":["x1.10","007"]}"#,
        ),
        ("body: '${ .s }'", "POST", "text/plain; charset=utf-8", "a b"),
        (
            "body: '${ . }', headers: {Content-Type: application/x-www-form-urlencoded}",
            "POST",
            "application/x-www-form-urlencoded",
            "n=1.10&s=a+b",
        ),
    ];
    for (settings, method, kind, body) in cases {
        let messages = "{\"n\":1.10,\"s\":\"a b\"}\n".repeat(20);
        let run = call(
            &TestDir::new(),
            &service.url,
            &messages,
            &format!("{{url: '${{ $params.base }}', {settings}}}"),
            &[],
        );
        assert_eq!(run.ok(), "null\n".repeat(20));
        let request = service.requests().pop().unwrap();
        assert_eq!([&request.method, &request.headers["content-type"], &request.body], [method, kind, body]);
    }
    assert!(service.requests().iter().all(|request| request.in_flight == 1));
    assert!(service.connections() < 20, "connections are not kept alive");
}

#[test]
fn an_answer_is_read_as_its_type_says() {
    let service = Service::start(|request| match &*request.target {
        "/json" => {
            answer(200, &["content-type: application/problem+json; charset=UTF-8"], "[12345678901234567.10]")
        }
        "/text" => answer(200, &["content-type: text/plain", "link: <a>", "link: <b>"], "007"),
        "/moved" => answer(302, &["location: /text"], ""),
        _ => answer(200, &["content-type: application/json"], "{oops"),
    });
    let get = |paths: &str, more: &str| {
        call(
            &TestDir::new(),
            &service.url,
            paths,
            &format!("{{url: '${{ $params.base }}/${{ . }}'{more}}}"),
            &[],
        )
    };
    assert_eq!(get("\"json\"\n\"text\"\n\"moved\"", "").ok(), "[12345678901234567.10]\n\"007\"\n\"007\"\n");
    let response = json_lines(&get("\"text\"", ", output: response").ok()).remove(0);
    assert_eq!(
        [&response["status"], &response["headers"]["link"], &response["body"]],
        [&json!(200), &json!("<a>, <b>"), &json!("007")]
    );
    get("\"broken\"", "").fails(1, &["not valid JSON"]);
}

#[test]
fn an_oversized_answer_is_refused_whether_or_not_it_says_its_length() {
    let long = "x".repeat(3000);
    let service = Service::start(move |request| match &*request.target {
        "/0" => answer(200, &[], &long),
        _ => format!("HTTP/1.1 200 X\r\ntransfer-encoding: chunked\r\n\r\nbb8\r\n{long}\r\n0\r\n\r\n"),
    });
    let dir = TestDir::new();
    dir.put("settings.yaml", "limits: {response: 2KiB}");
    let flow = "dead_letter: dead.jsonl\n".to_string()
        + &steps(&["generate: 2", &format!("call_http: {}/${{ . }}", service.url)]);
    dir.run(&flow, &["--config", "settings.yaml"]).fails(1, &["2 messages"]);
    assert_eq!(dir.read("dead.jsonl").matches("limits.response").count(), 2);
}

#[test]
fn credentials_are_sent_and_stay_out_of_errors() {
    let service = Service::start(|request| {
        answer(401, &[], &format!("bad {:?} {} hunter-two", request.headers, request.target))
    });
    let cases = [
        ("auth: {basic: {username: ann, password: hunter-two}}", "Basic YW5uOmh1bnRlci10d28=", "hunter-two"),
        ("auth: {bearer: {token: '${ $ENV.TOKEN }'}}", "Bearer from-the-env", "from-the-env"),
        ("headers: {Authorization: Key written-out}", "Key written-out", "written-out"),
    ];
    for (settings, header, secret) in cases {
        let settings = format!("{{url: '${{ $params.base }}/?key=${{ $ENV.KEY }}', {settings}}}");
        let run = call(
            &TestDir::new(),
            &service.url,
            "1",
            &settings,
            &[("TOKEN", "from-the-env"), ("KEY", "in-the-query")],
        );
        run.fails(1, &["401 Unauthorized: bad"]);
        assert_eq!(service.requests().pop().unwrap().headers["authorization"], header);
        assert!(
            ![secret, "in-the-query", header].iter().any(|secret| run.err.contains(secret)),
            "{}",
            run.err
        );
    }
    let forged = call(
        &TestDir::new(),
        &service.url,
        r#""a\r\nx: y""#,
        "{url: '${ $params.base }', headers: {note: '${ . }'}}",
        &[],
    );
    forged.fails(1, &["`note` cannot hold a line break"]);
}

#[test]
fn one_oauth2_token_serves_all_calls_until_it_is_refused_or_expires() {
    for (expires_in, tokens) in [(3600, 2), (0, 30)] {
        let issued = AtomicUsize::new(0);
        let service = Service::start(move |request| match &*request.target {
            "/oauth2/token" => json(
                json!({"access_token": format!("t{}", issued.fetch_add(1, SeqCst)), "expires_in": expires_in}),
            ),
            "/20" if request.headers["authorization"] == "Bearer t0" => answer(401, &[], ""),
            _ => json(json!(1)),
        });
        let auth = "{oauth2: {authority: '${ $params.base }', grant: client_credentials, client: {id: me, secret: a&b}, scopes: [x, y]}}";
        let messages: String = (0..30).map(|number| format!("{number}\n")).collect();
        let run = call(
            &TestDir::new(),
            &service.url,
            &messages,
            &format!("{{url: '${{ $params.base }}/${{ . }}', auth: {auth}}}\nconcurrency: 8"),
            &[],
        );
        assert_eq!(run.ok(), "1\n".repeat(30));
        let asked: Vec<_> =
            service.requests().into_iter().filter(|request| request.method == "POST").collect();
        assert_eq!(asked.len(), tokens);
        assert_eq!(asked[0].body, "grant_type=client_credentials&scope=x+y&client_id=me&client_secret=a%26b");
    }
}

#[test]
fn a_proxy_from_the_environment_is_used() {
    let (proxy, service) =
        (Service::start(|request| json(json!(request.target))), Service::start(|_| json(json!("direct"))));
    let run = call(&TestDir::new(), &service.url, "1", "${ $params.base }/x", &[("HTTP_PROXY", &proxy.url)]);
    assert_eq!(json_lines(&run.ok()), [format!("{}/x", service.url)]);
}

#[test]
fn a_server_is_trusted_only_with_a_known_certificate() {
    let dir = TestDir::new();
    let service = Service::start_on("https", with_tls(&dir), |_| json(json!("safe")));
    call(&dir, &service.url, "1", "${ $params.base }", &[]).fails(1, &["certificate", "SSL_CERT_FILE"]);
    assert_eq!(
        call(&dir, &service.url, "1", "${ $params.base }", &[("SSL_CERT_FILE", "authority.pem")]).ok(),
        "\"safe\"\n"
    );
}

#[test]
fn a_redirect_leaves_out_a_body_only_if_the_server_has_taken_it() {
    let service = Service::start(|request| match &request.target[1..] {
        "slash" => answer(302, &["location: /slash/"], ""),
        "form" => answer(302, &["location: /form?saved"], ""),
        "circle" => answer(307, &["location: /circle"], ""),
        path => match path.parse() {
            Ok(status) => answer(status, &["location: /new"], ""),
            Err(_) => json(json!(format!("{} {}", request.method, request.body))),
        },
    });
    let post = |paths| {
        call(&TestDir::new(), &service.url, paths, "{url: '${ $params.base }/${ . }', body: order}", &[])
    };
    let results = json_lines(&post("301\n307\n308\n\"slash\"\n303").ok());
    assert_eq!(results, ["POST order", "POST order", "POST order", "POST order", "GET "]);
    post("302").fails(1, &["does not say whether the body was taken"]);
    post("\"form\"").fails(1, &["does not say whether the body was taken"]);
    assert_eq!(service.requests().pop().unwrap().target, "/form");
    post("\"circle\"").fails(1, &["too many redirects"]);
}

#[test]
fn a_redirect_takes_no_secret_to_another_origin() {
    let other = Service::start(|_| json(json!(1)));
    let location = format!("location: {}/file", other.url);
    let first = Service::start(move |request| match &*request.target {
        "/here" => answer(307, &["location: /away"], ""),
        _ => answer(307, &[&location], ""),
    });
    let base = first.url.replace("//", "//ann:p%40w@");
    let send = |more: &str| {
        let settings = format!("{{url: '${{ $params.base }}/here', {more}}}");
        call(&TestDir::new(), &base, "1", &settings, &[("KEY", "made up/key")])
    };
    assert_eq!(send("headers: {X-Key: k, Accept: a/b}, body: order").ok(), "1\n");
    let same_origin = first.requests().remove(1);
    assert_eq!(
        [&same_origin.headers["x-key"], &same_origin.headers["authorization"]],
        ["k", "Basic YW5uOnBAdw=="]
    );
    let moved = other.requests().remove(0);
    assert_eq!([&moved.body, &moved.headers["accept"]], ["order", "a/b"]);
    assert!(!moved.headers.contains_key("x-key") && !moved.headers.contains_key("authorization"));

    let form = "headers: {Content-Type: application/x-www-form-urlencoded}, body: {key: '${ $ENV.KEY }'}";
    send(form).fails(1, &["may hold a secret"]);
    send(&format!("auth: {{oauth2: {{authority: '{}', client: {{id: me, secret: s}}}}}}", first.url))
        .fails(1, &["may hold a secret"]);
    send("body: {user: ann, password: written-out}").fails(1, &["may hold a secret"]);
    assert_eq!(other.requests().len(), 1);

    send(&format!("headers: {{X-Key: k}}, trusted_origins: ['{}']", other.url)).ok();
    assert_eq!(other.requests()[1].headers["x-key"], "k");
}

#[test]
fn a_redirect_that_copies_a_key_in_the_query_to_another_origin_fails() {
    let other = Service::start(|_| json(json!(1)));
    let url = other.url.clone();
    let first =
        Service::start(move |request| answer(301, &[&format!("location: {url}{}", request.target)], ""));
    let get = |query| call(&TestDir::new(), &first.url, "1", &format!("${{ $params.base }}/?{query}"), &[]);
    get("api_key=k").fails(1, &["its query may hold a secret"]);
    assert_eq!(get("page=1").ok(), "1\n");
    assert_eq!(other.requests().len(), 1);
}

#[test]
fn a_next_page_at_another_origin_gets_no_secret() {
    let other = Service::start(|request| json(json!({"next": (request.target == "/1").then_some("2")})));
    let target = format!("{}/1", other.url);
    let first = Service::start(move |request| match &*request.target {
        "/moved" => answer(302, &[&format!("location: {target}")], ""),
        _ => json(json!({"next": target})),
    });
    let starts = format!("\"{0}/moved\"\n\"{0}/linked\"", first.url);
    let pages = "{url: '${ . }', headers: {X-Key: k}, auth: {bearer: {token: t}}}\nrepeat: .next";
    let run = call(&TestDir::new(), "", &starts, pages, &[]);
    assert!(run.err.contains("add it to `trusted_origins`"), "{}", run.err);
    assert_eq!(run.ok().lines().count(), 5);
    for request in other.requests() {
        assert!(!request.headers.contains_key("x-key") && !request.headers.contains_key("authorization"));
    }
}

#[test]
fn a_link_header_that_names_its_own_page_ends_paging_unless_the_status_is_202() {
    let service = Service::start(|request| {
        let id = format!("x-request-id: {}", request.repeats);
        match &*request.target {
            "/job" if request.repeats < 3 => answer(202, &["link: </job>; rel=next"], ""),
            "/job" => answer(200, &[], ""),
            _ => answer(200, &[r#"link: </a,b>; rel="prev", </list>; rel="next""#, &id], "[1]"),
        }
    });
    let next = r#".headers.link // "" | capture("<(?<url>[^>]*)>[^<]*rel=\"?next") | .url"#;
    let pages = format!("{{url: '${{ . }}', output: response}}\nrepeat: '{next}'");
    let statuses = |path| {
        let run = call(&TestDir::new(), "", &format!("\"{}/{path}\"", service.url), &pages, &[]);
        Vec::from_iter(json_lines(&run.ok()).iter().map(|page| page["status"].clone()))
    };
    assert_eq!(statuses("list"), [200]);
    assert_eq!(statuses("job"), [202, 202, 202, 200]);
}

/// The `n` of each page that is read from `/start` on, and the log.
fn read_pages(service: &Service, repeat: &str) -> (Vec<serde_json::Value>, String) {
    let start = format!("map: '\"{}/start\"'", service.url);
    let pages = format!("call_http: ${{ . }}\nrepeat: '{repeat}'");
    let run = TestDir::new().run(&steps(&["generate: 1", &start, &pages, "map: .n", "write_file: '-'"]), &[]);
    let log = run.err.clone();
    (json_lines(&run.ok()), log)
}

#[test]
fn paging_follows_relative_links_and_gives_each_page_of_a_circle_once() {
    let service = Service::start(|request| match &*request.target {
        "/start" => answer(302, &["location: /v2/items"], ""),
        "/v2/items" => json(json!({"n": 1, "next": "?page=2"})),
        "/v2/items?page=2" => json(json!({"n": 2, "next": "more"})),
        "/v2/more" => json(json!({"n": 3, "next": "/v2/items"})),
        _ => answer(404, &[], ""),
    });
    let (pages, log) = read_pages(&service, ".next");
    assert_eq!(pages, [1, 2, 3]);
    assert!(log.contains("so it stops there"), "{log}");
}

#[test]
fn a_page_that_names_itself_ends_paging_but_not_polling_or_a_cursor() {
    let until_the_fifth = |n: fn(usize) -> usize| {
        Service::start(move |request| {
            json(json!({"n": n(request.repeats), "next": (request.repeats < 4).then_some("/start")}))
        })
    };
    assert_eq!(read_pages(&until_the_fifth(|_| 0), ".next").0, [0]);
    assert_eq!(read_pages(&until_the_fifth(|_| 0), "select(.n == 0) | .next").0, [0; 5]);
    assert_eq!(read_pages(&until_the_fifth(|repeats| repeats), ".next").0, [0, 1, 2, 3, 4]);
}

#[test]
fn an_answer_of_json_lines_is_a_list_and_an_empty_post_says_its_length() {
    let service = Service::start(|_| answer(200, &["content-type: application/x-ndjson"], "1\n[2]\n"));
    let run = call(&TestDir::new(), &service.url, "\"\"", "{url: '${ $params.base }', method: POST}", &[]);
    assert_eq!(run.ok(), "[1,[2]]\n");
    assert_eq!(service.requests()[0].headers["content-length"], "0");
}
