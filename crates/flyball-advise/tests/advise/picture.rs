//! The plot, as far as its source can tell.

use flyball_advise::Workload;

use crate::support::{at_zetas, paper, pool};

fn attribute(element: &str, name: &str) -> String {
    element.split_once(&format!(" {name}=\"")).unwrap().1.split('"').next().unwrap().into()
}

#[test]
fn each_mark_sits_on_the_peak_of_its_curve() {
    let svg = at_zetas([pool("io", &[(2, 5), (6, 3), (11, 2)])], &[0.1, 0.3, 0.7]).to_svg().unwrap();
    // The legend's dots come after the marks.
    let marks = Vec::from_iter(svg.lines().filter(|line| line.starts_with("<circle")).take(3));
    assert_eq!(marks.len(), 3);
    for mark in marks {
        let is_its_line =
            |line: &&str| line.starts_with("<polyline") && line.contains(&attribute(mark, "fill"));
        let curve = attribute(svg.lines().rfind(is_its_line).unwrap(), "points");
        let x = attribute(mark, "cx");
        let y = attribute(mark, "cy");
        assert!(curve.contains(&format!(" {x},{y} ")), "{mark} is off its curve");
        let depths =
            curve.split_whitespace().map(|point| point.split_once(',').unwrap().1.parse::<i32>().unwrap());
        assert_eq!(depths.min(), y.parse().ok());
    }
}

#[test]
fn each_workload_has_a_title_and_a_legend() {
    let svg = at_zetas([paper("gamma"), pool("a<b&c", &[(3, 1)])], &[0.01]).to_svg().unwrap();
    for expected in ["gamma distribution", "ζ = 0.01: 7 threads", "a&lt;b&amp;c", "ζ = 0.01: 3 threads"] {
        assert!(svg.contains(expected), "no {expected:?}");
    }
}

#[test]
fn extreme_workloads_make_a_picture_of_ordinary_size() {
    let cases = [
        (paper("pareto"), 1e-12),
        (paper("uniform"), 0.0),
        (paper("exponential"), 1e9),
        (pool("idle", &[(0, 1)]), 0.0),
        (pool("flooded", &[(0, 1), (1 << 40, 1)]), 0.1),
        (Workload::samples("huge", [1e300]).unwrap(), 1.0),
        (Workload::distribution("pareto", &[("shape", 0.01)]).unwrap(), 0.99),
    ];
    for (workload, zeta) in cases {
        let svg = at_zetas([workload], &[zeta]).to_svg().unwrap();
        assert!(svg.len() < 50_000 && svg.contains("<circle") && !svg.contains("NaN"), "zeta = {zeta}");
    }
}
