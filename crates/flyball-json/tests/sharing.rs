//! Texts, lists and objects beside the standard collections: a change to one never shows in its clones.

use flyball_json::{Array, Object, Text, Value};

fn any_string(random: &mut fastrand::Rng) -> String {
    (0..random.usize(..20)).map(|_| random.choice(['a', 'b', '\0', 'é']).unwrap()).collect()
}

/// Makes random changes to a few values and their models, and now and then replaces one by a clone of another.
fn compare<V: Clone + Default, M: Clone + Default>(
    change: impl Fn(&mut V, &mut M, &mut fastrand::Rng),
    check: impl Fn(&V, &M),
) {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pairs: [(V, M); 3] = Default::default();
        for _ in 0..600 {
            let chosen = random.usize(..3);
            if random.u8(..8) == 0 {
                pairs[chosen] = pairs[random.usize(..3)].clone();
            }
            let (value, model) = &mut pairs[chosen];
            change(value, model, &mut random);
            pairs.iter().for_each(|(value, model)| check(value, model));
        }
    }
}

#[test]
fn texts() {
    compare(
        |text: &mut Text, model: &mut String, random| {
            let more = any_string(random);
            if random.bool() {
                text.push_str(&more);
                model.push_str(&more);
            } else {
                let whole = format!("x{more}{}", any_string(random));
                *text = Text::from_part(&whole, &whole[1..=more.len()]);
                *model = more;
            }
        },
        |text, model| {
            assert_eq!(text.as_str(), model);
            assert_eq!(*text, Text::from(&**model));
            assert_ne!(*text, Text::from(format!("{model}\0")));
        },
    );
}

#[test]
fn lists() {
    compare(
        |list: &mut Array, model: &mut Vec<Value>, random| {
            let item = Value::from(any_string(random));
            match random.u8(..12) {
                0 => assert_eq!(list.pop(), model.pop()),
                1 => {
                    list.retain(|other| other.compare(&item).is_lt());
                    model.retain(|other| other.compare(&item).is_lt());
                }
                2 => {
                    *list = std::mem::take(list).into_iter().rev().collect();
                    model.reverse();
                }
                3 if !model.is_empty() => {
                    list.make_mut()[0] = item.clone();
                    model[0] = item;
                }
                _ => {
                    list.push(item.clone());
                    model.push(item);
                }
            }
        },
        |list, model| assert_eq!(**list, **model),
    );
}

#[test]
fn objects() {
    compare(
        |object: &mut Object, model: &mut Vec<(Text, Value)>, random| {
            let value = Value::from(any_string(random));
            if random.u8(..8) == 0 && !model.is_empty() {
                let (key, removed) = model.remove(random.usize(..model.len()));
                assert_eq!(object.remove(&key), Some(removed));
                return;
            }
            let key = Text::from(any_string(random));
            object.insert(key.clone(), value.clone());
            match model.iter_mut().find(|(known, _)| *known == key) {
                Some((_, old)) => *old = value,
                None => model.push((key, value)),
            }
        },
        |object, model| assert!(object.iter().eq(model.iter().map(|(key, value)| (key, value)))),
    );
}
