//! Reads a chapter of the API table.

use crate::kind::Kind;
use crate::table::{Direction, Function, Parameter, Shape};

type Result<T> = std::result::Result<T, String>;

/// Appends a chapter's functions to those of the chapters before it.
pub fn chapter(name: &'static str, text: &str, functions: &mut Vec<Function>) -> Result<()> {
    let mut lines: Vec<String> = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with('#')) {
        match lines.last_mut() {
            Some(last) if line.starts_with(' ') => *last += &format!(" {}", line.trim()),
            _ => lines.push(line.trim().to_owned()),
        }
    }
    for line in lines {
        let shared = function(name, &line, functions).map_err(|why| format!("{why}, in: {line}"))?;
        functions.extend(shared.name.split(' ').map(|name| Function { name: name.to_owned(), ..shared.clone() }));
    }
    Ok(())
}

fn function(chapter: &'static str, line: &str, earlier: &[Function]) -> Result<Function> {
    let find = |name: &str| earlier.iter().find(|f| f.name == name).ok_or(format!("{name} is not defined above"));
    if let Some((name, original)) = line.split_once(" == ").filter(|(name, _)| !name.contains('(')) {
        return Ok(Function { name: name.to_owned(), chapter, ..find(original)?.clone() });
    }
    let (line, shortcut) = split_off(line, " shortcut ");
    let (signature, meaning) = split_off(line, "=");
    let (signature, returns) = split_off(signature, "->");
    let (name, list) = enclosed(signature, '(', ')').ok_or("the parameters are missing")?;
    let mut parameters = Vec::new();
    for item in items(list) {
        match item.strip_prefix("..") {
            Some(other) => parameters.extend(find(other)?.parameters.iter().cloned()),
            None => parameters.push(parameter(item)?),
        }
    }
    if parameters.iter().any(|p| p.kind.name() == "request" && p.direction == Direction::Out) {
        parameters.iter_mut().filter(|p| p.kind.is_choice()).for_each(|p| p.asynchronous = true);
    }
    let function = Function { name: name.to_owned(), chapter, parameters, returns, meaning, shortcut };
    for parameter in &function.parameters {
        let length = if let Shape::Array(length) = &parameter.shape { Some(length) } else { None };
        let mut named = parameter.uses.iter().chain(length).chain(&parameter.condition);
        if let Some(name) = named.find(|name| !name.starts_with("MAX_") && function.parameter(name).is_none()) {
            return Err(format!("there is no parameter {name}"));
        }
    }
    Ok(function)
}

fn parameter(text: &str) -> Result<Parameter> {
    let (name, text) = text.split_once(':').unwrap_or((text, text));
    let (text, condition) = split_off(text, " if ");
    let (text, class) = split_off(text, "!");
    let (text, optional) = text.strip_suffix('?').map_or((text, false), |text| (text, true));
    let (text, shape) = match enclosed(text, '[', ']') {
        Some((text, "")) => (text, Shape::OpenArray),
        Some((text, length)) => (text, Shape::Array(length.to_owned())),
        None => (text, Shape::Scalar),
    };
    let (text, uses) = enclosed(text, '(', ')').unwrap_or((text, ""));
    let mut modifiers: Vec<&str> = text.split_whitespace().collect();
    let kind = modifiers.pop().unwrap_or_default();
    let mut take = |word: &str| modifiers.iter().position(|&m| m == word).map(|at| modifiers.remove(at)).is_some();
    let directions = [("out", Direction::Out), ("inout", Direction::InOut), ("fill", Direction::Fill)];
    let parameter = Parameter {
        name: name.to_owned(),
        kind: Kind::named(kind).ok_or(format!("there is no kind {kind:?}"))?,
        uses: items(uses).map(str::to_owned).collect(),
        shape,
        direction: directions.into_iter().find(|(word, _)| take(word)).map_or(Direction::In, |found| found.1),
        lazy: take("lazy"),
        raw: take("raw") || kind == "request" || kind == "message",
        constant: take("const"),
        asynchronous: take("async"),
        wide_only: take("wide"),
        optional,
        class,
        condition,
    };
    modifiers.first().map_or(Ok(parameter), |word| Err(format!("there is no modifier {word:?}")))
}

fn split_off<'a>(text: &'a str, separator: &str) -> (&'a str, Option<String>) {
    text.split_once(separator).map_or((text.trim(), None), |(head, tail)| (head.trim(), Some(tail.trim().to_owned())))
}

/// Splits `head(inside)` into its two parts.
fn enclosed(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    text.strip_suffix(close)?.split_once(open)
}

/// The items of a list, which commas outside parentheses separate.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let separates = move |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    };
    list.split(separates).map(str::trim).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_can_repeat_the_parameters_of_an_earlier_one() {
        let text = "# Sends.\nSend(buf: const data(count, datatype)?,\n    count, datatype) = p2p::send\n\
                    Isend(..Send, request: out request)";
        let mut functions = Vec::new();
        chapter("p2p", text, &mut functions).unwrap();
        let [send, isend] = &functions[..] else { panic!("two functions were expected") };
        assert_eq!(send.meaning.as_deref(), Some("p2p::send"));
        assert_eq!(isend.parameters[0].uses, ["count", "datatype"]);
        assert!(isend.parameters[0].asynchronous && !send.parameters[0].asynchronous);
        assert_eq!((isend.c_name(true).as_str(), isend.forms()), ("MPI_Isend_c", &[false, true][..]));
    }

    #[test]
    fn a_faulty_line_is_named_with_its_fault() {
        for (line, fault) in [
            ("F(x: colour)", "no kind \"colour\""),
            ("F(x: late int)", "no modifier \"late\""),
            ("F(x: int[n])", "no parameter n"),
            ("F(..G)", "G is not defined"),
        ] {
            let why = chapter("p2p", line, &mut Vec::new()).unwrap_err();
            assert!(why.contains(fault) && why.contains(line), "{why}");
        }
    }
}
