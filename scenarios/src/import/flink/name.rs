//! Vertex names as Flink makes them: `Source -> Parse -> (Count, Sink)`.

/// An operator in a chain. `parent` is the position of the operator that it reads, which comes before it.
pub(super) struct ChainedOperator {
    pub name: String,
    pub parent: Option<usize>,
}

pub(super) fn of_chain(operators: &[ChainedOperator]) -> String {
    enum Piece {
        ChainedOperator(usize),
        Text(&'static str),
    }
    let mut children = vec![Vec::new(); operators.len()];
    for (index, operator) in operators.iter().enumerate() {
        if let Some(parent) = operator.parent {
            children[parent].push(index);
        }
    }
    let mut name = String::new();
    let mut open = if operators.is_empty() { Vec::new() } else { vec![Piece::ChainedOperator(0)] };
    while let Some(piece) = open.pop() {
        match piece {
            Piece::Text(text) => name += text,
            Piece::ChainedOperator(index) => {
                name += &operators[index].name;
                let (opening, closing) = if children[index].len() > 1 { (" -> (", ")") } else { (" -> ", "") };
                open.push(Piece::Text(closing));
                for (nth, &child) in children[index].iter().enumerate().rev() {
                    open.extend([Piece::ChainedOperator(child), Piece::Text(if nth == 0 { opening } else { ", " })]);
                }
            }
        }
    }
    name
}

/// A job plan's description is HTML.
pub(super) fn unescaped(description: &str) -> String {
    html_escape::decode_html_entities(&description.replace("<br/>", "\n")).trim_end().into()
}

/// A job plan has no names. Its descriptions draw each chain as a tree, three columns to a level.
pub(super) fn from_description(description: &str) -> String {
    let (mut operators, mut path) = (Vec::new(), Vec::new());
    for line in description.lines() {
        let text = line.trim_start_matches([' ', ':', '+', '-']);
        path.truncate(((line.len() - text.len()) / 3).max(1));
        operators.push(ChainedOperator { name: operator_name(text), parent: path.last().copied() });
        path.push(operators.len() - 1);
    }
    of_chain(&operators)
}

/// SQL describes the operator `Calc[2]` as `[2]:Calc(select=...)`, and the source `Source: t[1]` by its table scan.
fn operator_name(description: &str) -> String {
    let sql = description.strip_prefix('[').and_then(|rest| rest.split_once("]:"));
    match sql.and_then(|(number, rest)| Some((number, rest.split_once('(')?))) {
        Some((number, ("TableSourceScan", details))) => {
            format!("Source: {}[{number}]", details.split([',', ']']).nth(2).unwrap_or_default().trim())
        }
        Some((number, (operator, _))) => format!("{operator}[{number}]"),
        None if description.starts_with("Window(") => "Window".into(),
        None => description.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branching_chain_is_named_with_brackets() {
        let description = unescaped("Source<br/>+- a &gt; b<br/>   :- Left<br/>   :  +- Sink<br/>   +- Right<br/>");
        assert_eq!(from_description(&description), "Source -> a > b -> (Left -> Sink, Right)");
    }
}
