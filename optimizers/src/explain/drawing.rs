//! An explanation as a diagram: the graph as written, the rewrites, and each machine's share.

use super::text::summary;
use super::{Explanation, bytes_per_second};

/// What both languages draw. Ids are ours; every other string is the user's and needs escaping.
struct Drawing {
    boxes: Vec<Group>,
    /// From, to, and the label of a link.
    arrows: Vec<(String, String, Option<String>)>,
}

struct Group {
    title: String,
    /// Each node's id, and the lines of its label.
    nodes: Vec<(String, Vec<String>)>,
}

impl Drawing {
    fn of(explanation: &Explanation) -> Self {
        let before = &explanation.before;
        let nodes =
            before.nodes.iter().map(|node| (format!("w{}", node.id.index()), vec![node.label()]));
        let mut boxes = vec![Group { title: "as written".into(), nodes: nodes.collect() }];
        for (machine, nodes) in explanation.machines() {
            let nodes = nodes.iter().map(|placed| {
                let fused = if placed.step == placed.node.id { "" } else { ", fused" };
                let fragment = format!("fragment {}{fused}", placed.fragment);
                (
                    format!("n{}", placed.node.id.index()),
                    vec![placed.node.label(), fragment, placed.reason.clone()],
                )
            });
            boxes.push(Group { title: format!("machine {machine}"), nodes: nodes.collect() });
        }
        let rewrites = explanation.rewrites.iter().map(|rewrite| rewrite.label());
        let warnings =
            explanation.warnings.iter().flat_map(|warning| warning.lines()).map(String::from);
        let notes = rewrites.chain([summary(explanation)]).chain(warnings).collect();
        boxes.push(Group {
            title: "rewrites and cost".into(),
            nodes: vec![("notes".into(), notes)],
        });

        let written = before.edges.iter().map(|edge| ('w', edge, None));
        let planned = (explanation.edges.iter()).map(|edge| {
            ('n', &edge.edge, edge.link.then(|| bytes_per_second(edge.bytes_per_second)))
        });
        let arrows = written.chain(planned).map(|(graph, edge, label)| {
            (format!("{graph}{}", edge.from.index()), format!("{graph}{}", edge.to.index()), label)
        });
        Self { boxes, arrows: arrows.collect() }
    }
}

pub(super) fn dot(explanation: &Explanation) -> String {
    let escape = |text: &str| -> String {
        let character = |c: char| match c {
            '"' | '\\' => format!("\\{c}"),
            '&' => "&amp;".into(),
            c if c.is_control() => " ".into(),
            c => c.into(),
        };
        text.chars().map(character).collect()
    };
    let drawing = Drawing::of(explanation);
    let mut out = String::from("digraph plan {\n  node [shape=box];\n");
    for (number, group) in drawing.boxes.iter().enumerate() {
        out +=
            &format!("  subgraph cluster_{number} {{\n    label=\"{}\";\n", escape(&group.title));
        for (id, lines) in &group.nodes {
            let lines: Vec<_> = lines.iter().map(|line| escape(line)).collect();
            out += &format!("    {id} [label=\"{}\"];\n", lines.join("\\n"));
        }
        out += "  }\n";
    }
    for (from, to, label) in &drawing.arrows {
        let style = label.as_ref().map(|label| format!(" [style=dashed, label=\"{label}\"]"));
        out += &format!("  {from} -> {to}{};\n", style.unwrap_or_default());
    }
    out + "}\n"
}

pub(super) fn mermaid(explanation: &Explanation) -> String {
    // Mermaid reads HTML, Markdown, icons and formulas inside quotes, so only plain text passes.
    let escape = |text: &str| -> String {
        let character = |c: char| match c {
            c if c.is_alphanumeric() || " ,.-/()=".contains(c) => c.into(),
            c if c.is_control() => " ".into(),
            c => format!("#{};", u32::from(c)),
        };
        text.chars().map(character).collect()
    };
    let drawing = Drawing::of(explanation);
    let mut out = String::from("flowchart TD\n");
    for (number, group) in drawing.boxes.iter().enumerate() {
        out += &format!("  subgraph g{number}[\"{}\"]\n", escape(&group.title));
        for (id, lines) in &group.nodes {
            let lines: Vec<_> = lines.iter().map(|line| escape(line)).collect();
            out += &format!("    {id}[\"{}\"]\n", lines.join("<br/>"));
        }
        out += "  end\n";
    }
    for (from, to, label) in &drawing.arrows {
        let arrow = label.as_ref().map_or("-->".into(), |label| format!("-. \"{label}\" .->"));
        out += &format!("  {from} {arrow} {to}\n");
    }
    out
}
