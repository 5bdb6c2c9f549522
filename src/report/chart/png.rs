//! SVG to PNG.

use crate::error::{Error, Remedy, Result};
use resvg::{
    tiny_skia::{Pixmap, Transform},
    usvg::{Font, FontData, FontKey, FontResolver, FontdbResolver, Options, Resolvers, Tree, fontdb::Database},
};
use std::sync::LazyLock;

/// Sharp on dense screens.
const ZOOM: f32 = 2.0;

/// The embedded font, and the machine's only for a character that it lacks.
struct Fonts(FontdbResolver);

const EMBEDDED: FontKey = FontKey(0);

static FONTS: LazyLock<Fonts> = LazyLock::new(|| {
    Fonts(FontdbResolver::new(|| {
        let mut fonts = Database::new();
        fonts.load_font_data(dejavu::sans::regular().into());
        let mut installed = Database::new();
        installed.load_system_fonts();
        // The first face that has a character is used: make that a plain sans-serif one, and always the same.
        let mut faces: Vec<_> = installed.faces().cloned().collect();
        faces.sort_by_cached_key(|face| {
            let name = face.post_script_name.clone();
            (!name.contains("Sans"), face.monospaced, face.weight.0.abs_diff(400), name)
        });
        for face in faces {
            fonts.push_face_info(face);
        }
        fonts
    }))
});

impl FontResolver for Fonts {
    fn select_font(&self, _: &Font) -> Option<FontKey> {
        Some(EMBEDDED)
    }

    fn select_fallback(&self, c: char, font: &Font, used: &[FontKey]) -> Option<FontKey> {
        self.0.select_fallback(c, font, used)
    }

    fn load(&self, key: FontKey) -> Option<FontData> {
        if key == EMBEDDED { Some(FontData::new(dejavu::sans::regular(), 0)) } else { self.0.load(key) }
    }
}

pub(super) fn render(svg: &str) -> Result<Vec<u8>> {
    let failed = |why: String| Error::unfinished(format!("cannot draw a plot: {why}")).or_else_try(Remedy::SkipPlots);
    let resolvers = Resolvers { font: &*FONTS, ..Resolvers::default() };
    let tree = Tree::from_str(svg, &Options::default(), &resolvers).map_err(|why| failed(why.to_string()))?;
    let (width, height) = (tree.size().width() * ZOOM, tree.size().height() * ZOOM);
    let mut pixels = Pixmap::new(width as u32, height as u32).ok_or_else(|| failed("it is too large".into()))?;
    resvg::render(&tree, Transform::from_scale(ZOOM, ZOOM), &mut pixels.as_mut());
    pixels.encode_png().map_err(|why| failed(why.to_string()))
}
