//! Keeping secrets out of errors.

use flyball_component::Secrets;

#[test]
fn a_secret_is_hidden_also_as_json_and_where_an_error_cuts_it_short() {
    let secrets = Secrets::default().with(["pass\"word\\1".into(), "ümlaut.0123456789".into()]);
    assert_eq!(secrets.hide(r#"pass"word\1 or "pass\"word\\1""#), r#"*** or "***""#);
    assert_eq!(secrets.hide(r#"string ("ümlaut.012...") and ümlaut.0…"#), r#"string ("***...") and ***…"#);
    assert_eq!(secrets.hide("ümlaut.9... and pass..."), "ümlaut.9... and pass...");
}
