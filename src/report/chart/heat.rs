//! Heat maps, coloured in classes with round bounds.

use super::{
    HeatCell, HeatMap, Scale,
    canvas::{Canvas, GRID, INK, Key, LINE_HEIGHT, MARGIN, fitted, text_width},
    finite,
    ruler::{Reach, Ruler},
};
use crate::report::figures::rounded;
use plotters::style::{RGBColor, WHITE, colors::colormaps::ViridisRGB, text_anchor::HPos};

/// With more columns or rows than this, every n-th is shown.
const MAX_CELLS: usize = 120;

/// Each class's upper bound, colour and name. Low values are light.
struct Classes(Vec<(f64, RGBColor, String)>);

impl Classes {
    fn of(values: Vec<f64>) -> Self {
        let ticks = Ruler::fit(&Scale::Auto, values.iter().copied(), Reach::Around, 9.0).ticks;
        let bottom = ticks.first().map(|(at, text)| (*at, text.clone()));
        let spans = ticks.windows(2).map(|pair| (pair[1].0, format!("{}–{}", pair[0].1, pair[1].1)));
        let mut bounds: Vec<_> = bottom.into_iter().chain(spans).collect();
        let mut below = f64::NEG_INFINITY;
        bounds.retain(|&(bound, _)| {
            let from = std::mem::replace(&mut below, bound);
            values.iter().any(|&value| from < value && value <= bound)
        });
        let last = bounds.len().saturating_sub(1).max(1) as f64;
        let coloured = |(i, (bound, name))| (bound, ViridisRGB::get_color(1.0 - i as f64 / last), name);
        Self(bounds.into_iter().enumerate().map(coloured).collect())
    }

    fn colour(&self, cell: &HeatCell) -> RGBColor {
        let class = |value| self.0.iter().find(|class| value <= class.0).or(self.0.last());
        finite(cell.value).and_then(class).map_or(GRID, |class| class.1)
    }
}

fn thinned<T>(all: &[T]) -> impl Iterator<Item = &T> {
    all.iter().step_by(all.len().div_ceil(MAX_CELLS).max(1))
}

impl HeatMap {
    pub(super) fn draw(&self, canvas: &mut Canvas) {
        let columns: Vec<_> = thinned(&self.columns).collect();
        let rows: Vec<(_, Vec<_>)> = thinned(&self.rows).map(|(name, row)| (name, thinned(row).collect())).collect();
        let cells = || rows.iter().flat_map(|(_, cells)| cells);
        let classes = Classes::of(cells().filter_map(|cell| finite(cell.value)).collect());
        let keys = classes.0.iter().map(|(_, colour, name)| (Key::Patch((*colour).into()), name.as_str()));
        let empty = cells().any(|cell| finite(cell.value).is_none()).then_some((Key::Patch(GRID.into()), "no value"));
        let marked = cells().any(|cell| cell.marked).then_some((Key::Dot, &*self.mark));
        canvas.legend(keys.chain(empty).chain(marked));
        canvas.caption(&self.y_label, HPos::Left);

        let names: Vec<_> = rows.iter().map(|(name, _)| fitted(name, canvas.width / 4.0)).collect();
        let left = MARGIN + 6.0 + names.iter().map(|name| text_width(name)).fold(0.0, f64::max);
        let width = (canvas.width - MARGIN - left) / columns.len().max(1) as f64;
        let height = (380.0 / rows.len() as f64).min(36.0);
        let bottom = canvas.y + 8.0 + height * rows.len() as f64;
        let corner = |column: usize, row: usize| (left + width * column as f64, bottom - height * row as f64);
        let figure = |cell: &HeatCell| match finite(cell.value) {
            Some(value) if value > 0.0 && value < 0.01 => "<0.01".into(),
            value => value.map(|value| rounded(value, 2)).unwrap_or_default(),
        };
        let beside_mark = |cell: &HeatCell| if cell.marked { 10.0 } else { 0.0 };
        let has_figures =
            height >= 16.0 && cells().all(|cell| text_width(&figure(cell)) + 3.0 + beside_mark(cell) <= width);

        for (j, (_, cells)) in rows.iter().enumerate() {
            let middle = corner(0, j).1 - height / 2.0;
            if j % (LINE_HEIGHT / height).ceil() as usize == 0 {
                canvas.text(&names[j], (left - 6.0, middle), HPos::Right);
            }
            let mut i = 0;
            for alike in cells.chunk_by(|a, b| classes.colour(a) == classes.colour(b)) {
                // The overlap hides the seams that smoothing leaves between neighbours.
                let (from, to) = (corner(i, j + 1), corner(i + alike.len(), j));
                canvas.patch(from, (to.0 + 0.5, to.1 + 0.5), classes.colour(alike[0]));
                i += alike.len();
            }
            for (i, cell) in cells.iter().enumerate() {
                let x = corner(i, j).0 + width / 2.0;
                if has_figures {
                    let ink = if classes.colour(cell).1 > 165 { INK } else { WHITE };
                    canvas.text_in(ink, &figure(cell), (x + beside_mark(cell) / 2.0, middle), HPos::Center);
                }
                if cell.marked {
                    let aside = if has_figures { text_width(&figure(cell)) / 2.0 + 1.0 } else { 0.0 };
                    canvas.dot((x - aside, middle), (width.min(height) * 0.35).min(4.0));
                }
            }
        }
        canvas.y = bottom;
        let ticks = columns.iter().enumerate().map(|(i, name)| (corner(i, 0).0 + width / 2.0, name.as_str()));
        canvas.level_axis(&ticks.collect::<Vec<_>>(), &self.x_label);
    }
}
