//! Aligned columns that are written a row at a time, so that no table is held in memory.

use console::{measure_text_width, style};

use super::terminal::safe;

const GUTTER: usize = 3;

pub struct Table<const N: usize> {
    titles: [&'static str; N],
    widths: [usize; N],
}

impl<const N: usize> Table<N> {
    /// Wide enough for these rows.
    pub fn new<S: AsRef<str>>(titles: [&'static str; N], rows: impl IntoIterator<Item = [S; N]>) -> Self {
        let mut widths = titles.map(str::len);
        for row in rows {
            for (width, cell) in widths.iter_mut().zip(&row) {
                *width = measure_text_width(&safe(cell.as_ref())).max(*width);
            }
        }
        Self { titles, widths }
    }

    pub fn head(&self) -> String {
        style(self.row(self.titles)).dim().to_string()
    }

    pub fn row<S: AsRef<str>>(&self, cells: [S; N]) -> String {
        let (mut line, mut padding) = (String::new(), 0);
        for (cell, width) in cells.iter().zip(self.widths) {
            let cell = safe(cell.as_ref());
            line.extend(std::iter::repeat_n(' ', padding));
            line.push_str(&cell);
            padding = width.saturating_sub(measure_text_width(&cell)) + GUTTER;
        }
        line.truncate(line.trim_end().len());
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_as_wide_as_what_is_shown() {
        let rows = [["a\tb", "1"], ["日本", "2"], ["", ""]];
        let table = Table::new(["A", "B"], rows);
        assert_eq!(rows.map(|row| table.row(row)), [r"a\tb   1", "日本   2", ""]);
    }
}
