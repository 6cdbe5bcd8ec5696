//! Rewrites a pattern from jq's dialect, which is close to Perl's, to that of `fancy_regex`.

#[derive(Clone, Copy)]
pub(super) struct Options {
    /// Whether the text to be searched ends in a line break, before which `$` matches too.
    pub ends_in_break: bool,
    /// Makes each class an atomic group. That is slower, but `\w{1,500}` is then a loop, where it would be
    /// 500 copies of a large automaton.
    pub atomic_classes: bool,
}

/// In jq, these cover all of Unicode.
const POSIX_CLASSES: &[(&str, &str)] = &[
    ("alpha", r"\p{Alphabetic}"),
    ("alnum", r"\p{Alphabetic}\d"),
    ("blank", r"\p{Zs}\t"),
    ("digit", r"\d"),
    ("lower", r"\p{Lowercase}"),
    ("punct", r"\p{P}$+<=>^`|~"),
    ("space", r"\s"),
    ("upper", r"\p{Uppercase}"),
    ("word", r"\w"),
];

pub(super) fn translate(pattern: &str, options: Options) -> String {
    let mut rest = pattern;
    let mut out = String::with_capacity(pattern.len());
    let (open, close) = if options.atomic_classes { ("(?>", ")") } else { ("", "") };
    while !rest.is_empty() {
        match take_token(&mut rest) {
            "$" if options.ends_in_break => out.push_str(r"(?:$|(?=\n\z))"),
            r"\Z" => out.push_str(if options.ends_in_break { r"(?=\n?\z)" } else { r"\z" }),
            r"\Q" => {
                let quoted;
                (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
                for character in quoted.chars() {
                    push_literal(character, &mut out);
                }
            }
            "[" => out.extend([open, &take_class(&mut rest), close]),
            class if is_class_escape(class) => out.extend([open, class, close]),
            other => out.push_str(other),
        }
    }
    out
}

/// Takes a character, or an escape.
fn take_token<'p>(rest: &mut &'p str) -> &'p str {
    let length = match rest.as_bytes() {
        [b'\\', b'p' | b'P' | b'x', b'{', ..] => rest.find('}').map_or(rest.len(), |close| close + 1),
        [b'\\', ..] => rest.ceil_char_boundary(2),
        _ => rest.ceil_char_boundary(1),
    };
    let token;
    (token, *rest) = rest.split_at(length);
    token
}

/// Takes what follows a `[`. jq's classes do not nest and have no set operators, so `[` and `&` are literal.
fn take_class(rest: &mut &str) -> String {
    let mut class = String::from("[");
    if rest.starts_with('^') {
        class.push_str(take_token(rest));
    }
    let start = class.len();
    let mut may_start_range = false;
    while !rest.is_empty() {
        if let Some((name, after)) = rest.strip_prefix("[:").and_then(|inside| inside.split_once(":]")) {
            let (negation, bare) = name.strip_prefix('^').map_or(("", name), |bare| ("^", bare));
            class.extend(match POSIX_CLASSES.iter().find(|(known, _)| *known == bare) {
                Some((_, members)) => ["[", negation, members, "]"],
                None => ["[:", negation, bare, ":]"],
            });
            *rest = after;
            may_start_range = false;
            continue;
        }
        let token = take_token(rest);
        match token {
            "]" if class.len() > start => return class + token,
            "-" if may_start_range && !rest.starts_with(']') => class.push('-'),
            "[" | "]" | "&" | "~" | "-" | " " | "#" => push_literal(token.as_bytes()[0].into(), &mut class),
            _ => class.push_str(token),
        }
        may_start_range = !is_class_escape(token) && !class.ends_with('-');
    }
    class
}

fn is_class_escape(token: &str) -> bool {
    matches!(token.as_bytes(), [b'\\', letter, ..] if b"wWdDsSpP".contains(letter))
}

fn push_literal(character: char, out: &mut String) {
    out.push_str(&format!(r"\x{{{:x}}}", u32::from(character)));
}
