//! `calibrate`: measured against predicted, the demands that were found, and what is left open.

use super::{basis::Basis, evidence};
use crate::{
    measure::{Estimate, Metric, Verdict},
    report::{
        figures::{Unit, counted, rounded},
        page::{Cell, Depth, Page, Table},
        plots,
        words::capitalized,
    },
    study::{Calibration, Compared, Figure, Prediction, SettingUnit},
    warning::Code,
};

pub(super) fn page(calibration: &Calibration, depth: Depth) -> (Page, Basis<'_>) {
    let mut page = Page::new("calibrate", depth);
    let has = |code| calibration.warnings.iter().any(|warning| warning.is(code));
    page.verdict = Some(match (has(Code::PoorFit), has(Code::Unidentified)) {
        (true, _) => Verdict::Missed,
        (_, true) => Verdict::Unclear,
        _ => Verdict::Met,
    });
    page.headline = headline(calibration, has(Code::PoorFit), has(Code::Unidentified));

    page.section("Measured against predicted");
    page.show(plots::calibration::plots(calibration));
    predictions(&mut page, calibration.measurements.values());
    page.explain(
        "Brackets hold the range in which 95% of measurements of the same length would fall, if the model is right.",
    );
    page.section("The highest load, predicted from the others alone");
    match &calibration.holdout {
        Some(holdout) => {
            page.text(holdout_sentence(holdout));
            predictions(&mut page, [holdout]);
        }
        None => page.text("This needs a second measurement."),
    }
    if page.is_full() {
        page.section("What the measurements cannot tell");
        let doubts = calibration
            .warnings
            .iter()
            .filter(|it| it.is_one_of(&[Code::PoorFit, Code::Unidentified, Code::UnknownDemand]));
        page.list(doubts.map(|warning| warning.message.clone()), 8);
    }

    page.section("Settings found");
    let rows = calibration.settings.iter().take(page.max_rows()).map(|(path, setting)| {
        let unit = match setting.unit {
            SettingUnit::Millis => Unit::Millis,
            SettingUnit::Share => Unit::Share,
            SettingUnit::Plain => Unit::Plain,
        };
        vec![path.as_str().into(), unit.figure(setting.estimate).into()]
    });
    let table = Table::new(["Setting", "Value"], rows.collect::<Vec<_>>());
    page.excerpt(table, calibration.settings.len(), "the first", "demands.csv");
    page.explain("Brackets hold the values that fit about as well. A service time is given by its mean.");

    let warnings = calibration.warnings.iter().map(|warning| (Vec::new(), warning)).collect();
    (page, Basis { warnings, layouts: vec![&calibration.layout], ..Basis::default() })
}

fn headline(calibration: &Calibration, is_poor: bool, is_open: bool) -> String {
    let all = match calibration.measurements.len() {
        1 => "measurement".into(),
        count => counted(count, "measurement"),
    };
    if is_poor {
        return format!("The model cannot reproduce the {all}, so do not size by it. See the warning poor_fit.");
    }
    if !calibration.capacity_known {
        return format!(
            "The {all} cannot tell where the system saturates. The model reproduces what was measured, but so do others \
             with a very different capacity. See the warning unidentified for what to measure."
        );
    }
    let capacity = Unit::PerSecond.figure(calibration.capacity_per_s);
    let cause = calibration.bottleneck.as_ref().map(|name| format!(", where {name} runs out")).unwrap_or_default();
    let open = if is_open { " This is uncertain: see the warning unidentified." } else { "" };
    let is_unforeseen = calibration.holdout.as_ref().is_some_and(Compared::differs);
    let holdout =
        if is_unforeseen { " The lower loads did not predict the highest, so the capacity may be off." } else { "" };
    format!(
        "The model reproduces the {all}. It saturates at about {capacity}{cause}, and SLOs break before that.{open}{holdout}"
    )
}

fn holdout_sentence(holdout: &Compared) -> String {
    let at = evidence::load(&holdout.measurement.load);
    if holdout.differs() {
        format!(
            "The lower loads alone did not predict {at}. Trust the model only a little beyond the highest measurement."
        )
    } else {
        format!("The lower loads alone predicted {at} within 20%, or within what chance explains.")
    }
}

fn predictions<'a>(page: &mut Page, compared: impl IntoIterator<Item = &'a Compared>) {
    let is_full = page.is_full();
    let is_shown =
        |it: &&Prediction| is_full || it.differs || !matches!(it.figure, Figure::Metric(Metric::P50 | Metric::P90));
    let rows = compared
        .into_iter()
        .flat_map(|it| it.figures.iter().filter(is_shown).map(move |figure| (&it.measurement, figure)));
    let rows: Vec<Vec<Cell>> = rows
        .map(|(measurement, Prediction { figure, measured, predicted, differs })| {
            let unit = if let Figure::Metric(metric) = figure { Unit::from(*metric) } else { Unit::Plain };
            let label = if let Figure::Metric(_) = figure { capitalized(&figure.label()) } else { figure.label() };
            vec![
                measurement.name.as_str().into(),
                Cell::figure(evidence::load(&measurement.load)),
                label.into(),
                Cell::figure(unit.value(*measured)),
                unit.figure(*predicted).into(),
                Cell::figure(difference(unit, *measured, *predicted)).toned(differs.then_some(Verdict::Missed)),
            ]
        })
        .collect();
    let (all, most) = (rows.len(), 3 * page.max_rows());
    let table =
        Table::new(["Measurement", "Load", "Figure", "Measured", "Predicted", "Off by"], rows.into_iter().take(most));
    page.excerpt(table, all, "the first", "measurements.csv");
}

fn difference(unit: Unit, measured: f64, predicted: Estimate) -> String {
    let off = predicted.value.unwrap_or(measured) - measured;
    let signed = |x: f64| format!("{}{}", if x > 0.0 { "+" } else { "" }, rounded(x, 3));
    match unit {
        Unit::Share => format!("{} points", signed((1e3 * off).round() / 10.0)),
        _ if measured > 0.0 => format!("{}%", signed((100.0 * off / measured).round())),
        _ => signed((1e3 * off).round() / 1e3),
    }
}
