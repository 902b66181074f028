//! Finds the origin of a frame through the source map that its file names.

use std::collections::HashMap;
use std::path::Path;

use crate::origin::SourceMap;
use crate::problem::Problem;
use crate::trace::{Frame, SiteLine};

/// By the full path of the generated file.
#[derive(Default)]
pub(super) struct Maps(HashMap<String, Option<SourceMap>>);

impl Maps {
    pub(super) fn origin_of(&mut self, frame: &Frame) -> Result<Option<Frame>, Problem> {
        let Some(site) = frame.site.as_ref().filter(|site| site.line != SiteLine::Unknown) else {
            return Ok(None);
        };
        if !self.0.contains_key(&site.path) {
            let map = SourceMap::for_generated_file(Path::new(&site.path));
            self.0.insert(site.path.clone(), map.map_err(|error| Problem::new(error.to_string()))?);
        }
        let generated = Frame { file: Some(site.path.clone()), site: None, ..frame.clone() };
        Ok(self.0[&site.path].as_ref().and_then(|map| map.translate_frame(&generated)))
    }
}
