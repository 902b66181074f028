//! The grammar of one location.
//!
//! Call sites nest as deeply as the stack that they record, so nodes live in a flat list and the
//! reader keeps its own stack.

/// A node's index in the list that it was read into.
pub(super) type NodeId = usize;

/// A location as it is written. Strings are not yet decoded.
pub(super) enum Node<'a> {
    Unknown,
    Position { file: &'a str, line: u32, column: u32 },
    Name { name: &'a str, child: Option<NodeId> },
    CallSite { callee: NodeId, caller: NodeId },
    Fused(Vec<NodeId>),
    Alias(&'a str),
}

/// A location that waits for one inside it.
enum Open<'a> {
    Name(&'a str),
    Callee,
    Caller { callee: NodeId },
    Fused { members: Vec<NodeId>, has_metadata: bool },
}

/// A place in a text, from which locations are read.
pub(super) struct Reader<'a> {
    text: &'a str,
    /// The end of what has been read. After a failure, how far the attempt got.
    pub(super) at: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(text: &'a str, at: usize) -> Self {
        Reader { text, at }
    }

    /// Reads `loc(LOCATION)`.
    pub(super) fn wrapped(&mut self, nodes: &mut Vec<Node<'a>>) -> Option<NodeId> {
        self.expect("loc(")?;
        let root = self.location(nodes, false)?;
        self.expect(")").map(|()| root)
    }

    /// Reads the location of a diagnostic, which has no `loc(...)` to tell it from prose.
    pub(super) fn bare(&mut self, nodes: &mut Vec<Node<'a>>) -> Option<NodeId> {
        let root = self.location(nodes, true)?;
        let could_be_prose =
            matches!(nodes[root], Node::Unknown | Node::Alias(_) | Node::Name { child: None, .. });
        (!could_be_prose || self.rest().starts_with(':')).then_some(root)
    }

    fn location(&mut self, nodes: &mut Vec<Node<'a>>, bare: bool) -> Option<NodeId> {
        let mut open = Vec::new();
        loop {
            let mut node = if self.eat("\"") {
                let name = self.rest_of_string()?;
                // In `error: "op": 3 operands`, the number belongs to the text.
                let spaced = !(bare && open.is_empty());
                if let Some((line, column)) = self.position(spaced) {
                    Node::Position { file: name, line, column }
                } else if self.eat("(") {
                    open.push(Open::Name(name));
                    continue;
                } else {
                    Node::Name { name, child: None }
                }
            } else if self.eat("callsite") {
                self.expect("(")?;
                open.push(Open::Callee);
                continue;
            } else if self.eat("fused") {
                let has_metadata = self.eat("<");
                if has_metadata {
                    self.skip_metadata()?;
                }
                self.expect("[")?;
                if !self.eat("]") {
                    open.push(Open::Fused { members: Vec::new(), has_metadata });
                    continue;
                }
                Node::Unknown
            } else if self.eat("#") {
                let name = self.take_while(is_identifier_part);
                (!name.is_empty()).then_some(Node::Alias(name))?
            } else {
                self.expect("unknown")?;
                Node::Unknown
            };

            loop {
                let id = nodes.len();
                nodes.push(node);
                node = match open.pop() {
                    None => return Some(id),
                    Some(Open::Name(name)) => {
                        self.expect(")")?;
                        Node::Name { name, child: Some(id) }
                    }
                    Some(Open::Callee) => {
                        self.expect("at")?;
                        open.push(Open::Caller { callee: id });
                        break;
                    }
                    Some(Open::Caller { callee }) => {
                        self.expect(")")?;
                        Node::CallSite { callee, caller: id }
                    }
                    Some(Open::Fused { mut members, has_metadata }) => {
                        members.push(id);
                        if self.eat(",") {
                            open.push(Open::Fused { members, has_metadata });
                            break;
                        }
                        self.expect("]")?;
                        // MLIR reads a fusion of one position as that position.
                        let is_lone = members.len() == 1 && !has_metadata;
                        nodes
                            .pop_if(|only| is_lone && matches!(only, Node::Position { .. }))
                            .unwrap_or(Node::Fused(members))
                    }
                };
            }
        }
    }

    /// Reads `:LINE[:COLUMN[ to [LINE]:COLUMN]]`, and gives its start.
    fn position(&mut self, spaced: bool) -> Option<(u32, u32)> {
        let line = self.attempt(|reader| reader.colon_number(spaced))?;
        let column = self.attempt(|reader| reader.colon_number(spaced));
        self.attempt(|reader| {
            reader.expect("to")?;
            reader.skip_spaces();
            reader.take_while(|c| c.is_ascii_digit());
            reader.colon_number(spaced)
        });
        Some((line, column.unwrap_or(0)))
    }

    fn colon_number(&mut self, spaced: bool) -> Option<u32> {
        self.expect(":")?;
        if spaced {
            self.skip_spaces();
        }
        let digits = self.take_while(|c| c.is_ascii_alphanumeric());
        match digits.strip_prefix("0x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok(),
            None => digits.parse().ok(),
        }
    }

    /// Reads up to the closing quote, and gives what is inside.
    fn rest_of_string(&mut self) -> Option<&'a str> {
        let start = self.at;
        loop {
            self.take_while(|c| !matches!(c, '"' | '\\' | '\n'));
            match self.rest().as_bytes() {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\', ..] => self.at += 2,
                [b'\\', ..] => self.at += 1,
                _ => return None,
            }
        }
        self.at += 1;
        Some(&self.text[start..self.at - 1])
    }

    /// Skips any attribute, and the `>` after it.
    fn skip_metadata(&mut self) -> Option<()> {
        let mut depth = 1_usize;
        while depth > 0 {
            self.take_while(|c| !matches!(c, '<' | '>' | '"'));
            let (before, rest) = self.text.split_at(self.at);
            let delimiter = rest.bytes().next()?;
            self.at += 1;
            match delimiter {
                b'"' => _ = self.rest_of_string()?,
                // Function types hold `->`, and integer sets `>=` and `<=`.
                _ if before.ends_with('-') || self.rest().starts_with('=') => {}
                b'<' => depth += 1,
                _ => depth -= 1,
            }
        }
        Some(())
    }

    /// Runs `read`, and goes back if it fails.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.at;
        let value = read(self);
        if value.is_none() {
            self.at = start;
        }
        value
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.attempt(|reader| {
            reader.skip_spaces();
            reader.rest().starts_with(token).then(|| reader.at += token.len())
        })
    }

    fn eat(&mut self, token: &str) -> bool {
        self.expect(token).is_some()
    }

    fn skip_spaces(&mut self) {
        self.take_while(|c| c.is_ascii_whitespace());
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !keep(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }
}

pub(super) fn is_identifier_part(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '$' | '.' | '-')
}

/// Decodes the inside of a string. An escape that MLIR does not have stays as it is.
pub(super) fn decode(string: &str) -> String {
    let hex = |digit: &u8| char::from(*digit).to_digit(16).map(|value| value as u8);
    let mut bytes = Vec::with_capacity(string.len());
    let mut rest = string.as_bytes();
    while let [first, after @ ..] = rest {
        let (byte, length) = match (first, after) {
            (b'\\', [b'n', ..]) => (b'\n', 2),
            (b'\\', [b't', ..]) => (b'\t', 2),
            (b'\\', [literal @ (b'\\' | b'"'), ..]) => (*literal, 2),
            (b'\\', [high, low, ..]) => match hex(high).zip(hex(low)) {
                Some((high, low)) => (high << 4 | low, 3),
                None => (b'\\', 1),
            },
            _ => (*first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
