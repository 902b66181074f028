//! Lets a translator give minified functions their names back, as Node does.

use std::collections::HashMap;

use crate::trace::{Frame, Trace};

/// Renames each frame of the `reference` that `seen` shows under a name from the source map.
///
/// The reference keeps the names that V8 printed, and a translator may do either.
pub(super) fn adopt(reference: &mut Trace, seen: &[Trace]) {
    let is_renamed = |frame: &Frame| frame.site.iter().any(|site| !site.original_names.is_empty());
    if !reference.all_frames().any(is_renamed) {
        return;
    }
    let place = |frame: &Frame| (frame.file.clone(), frame.line, frame.column);
    let mut shown: HashMap<_, Vec<&str>> = HashMap::new();
    for frame in seen.iter().flat_map(Trace::all_frames) {
        let names = shown.entry(place(frame)).or_default();
        if !names.contains(&frame.function_name()) {
            names.push(frame.function_name());
        }
    }
    reference.edit_all(|error| {
        for frame in &mut error.frames {
            let (Some(site), Some(shown)) = (&frame.site, shown.get(&place(frame))) else {
                continue;
            };
            let is_original = |shown: &&&str| {
                site.original_names.iter().any(|name| shown.rsplit('.').next() == Some(name))
            };
            if let Some(name) = shown.iter().find(is_original) {
                frame.function = Some((*name).to_owned());
            }
        }
    });
}
