//! Finds the origin of a frame through the source map that its file names.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use crate::language::is_library_folder;
use crate::origin::SourceMap;
use crate::problem::Problem;
use crate::trace::{Frame, Site, SiteLine};

/// A line from 1, and a column in UTF-16 units from 0.
type Position = (u32, u32);

#[derive(Default)]
pub(super) struct Maps {
    /// By the full path of the generated file.
    files: HashMap<String, Option<Mapped>>,
    /// The original name of what the last frame calls, which is the frame that is asked about next.
    callee: Option<Arc<str>>,
}

struct Mapped {
    map: SourceMap,
    names: Vec<(Position, Option<Arc<str>>)>,
    /// For each generated name, the places that may define a function of that name, as indices
    /// into `names`.
    definitions: HashMap<String, Vec<usize>>,
}

impl Maps {
    /// Frames have to come outermost first.
    pub(super) fn origin_of(&mut self, frame: &Frame) -> Result<Option<Frame>, Problem> {
        let called_as = self.callee.take();
        let Some(site) = frame.site.as_ref().filter(|site| site.line != SiteLine::Unknown) else {
            return Ok(None);
        };
        if !self.files.contains_key(&site.path) {
            self.files.insert(site.path.clone(), Mapped::read(&site.path)?);
        }
        let generated = Frame { file: Some(site.path.clone()), site: None, ..frame.clone() };
        let Some(file) = &self.files[&site.path] else { return Ok(None) };
        let Some(origin) = file.map.translate_frame(&generated) else { return Ok(None) };

        let position = (frame.line.unwrap_or(1), frame.column.unwrap_or(1).saturating_sub(1));
        let passed = file.names.partition_point(|(start, _)| *start <= position);
        self.callee = file.names[..passed].last().and_then(|(_, name)| name.clone());
        // V8 prints a method as `Type.name`.
        let own_name = frame.function_name().rsplit('.').next().unwrap_or_default();
        let defined_as = file.definitions.get(own_name).and_then(|places| {
            let last = places[..places.partition_point(|index| *index < passed)].last()?;
            file.names[*last].1.clone()
        });
        let original_names = defined_as.into_iter().chain(called_as).collect();
        Ok(Some(Frame {
            site: Some(Arc::new(Site { original_names, ..Site::default() })),
            ..origin
        }))
    }
}

impl Mapped {
    fn read(path: &str) -> Result<Option<Mapped>, Problem> {
        let map = match SourceMap::for_generated_file(Path::new(path)) {
            Ok(Some(map)) => map,
            // Many packages name a map that they do not ship. Node leaves their frames alone.
            Err(error) if !Path::new(path).iter().any(is_library_folder) => {
                return Err(Problem::new(error.to_string()));
            }
            _ => return Ok(None),
        };
        let names = Vec::from_iter(map.names(path).map(|(start, name)| (start, name.cloned())));
        let code = std::fs::read_to_string(path).unwrap_or_default();
        let lines: Vec<Vec<u16>> = code.lines().map(|line| line.encode_utf16().collect()).collect();
        let mut definitions: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, ((line, column), _)) in
            names.iter().enumerate().filter(|(_, it)| it.1.is_some())
        {
            let rest = lines.get(*line as usize - 1).and_then(|line| line.get(*column as usize..));
            if let Some(name) = rest.and_then(defined_name) {
                definitions.entry(name).or_default().push(index);
            }
        }
        Ok(Some(Mapped { map, names, definitions }))
    }
}

/// The identifier that starts `code`, if it is followed as in `function o(`, `o = () =>` or `o: function`.
fn defined_name(code: &[u16]) -> Option<String> {
    let mut characters = char::decode_utf16(code.iter().copied()).map_while(Result::ok).peekable();
    let is_in_name = |c: &char| c.is_alphanumeric() || matches!(c, '_' | '$');
    let name = String::from_iter(std::iter::from_fn(|| characters.next_if(is_in_name)));
    characters.find(|c| *c != ' ').is_some_and(|next| "(=:".contains(next)).then_some(name)
}
