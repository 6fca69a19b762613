//! Made-up xlsx files.

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

/// Each sheet is rows of cells with `,` between them. `@45000` is a date, and `$` the first shared string.
pub fn workbook(shared_strings: &[&str], sheets: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: &str| {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    };
    let cell = |cell: &str| match (cell.strip_prefix('@'), cell.parse::<u32>()) {
        (Some(days), _) => format!("<c s='1'><v>{days}</v></c>"),
        _ if cell == "$" => "<c t='s'><v>0</v></c>".into(),
        (_, Ok(number)) => format!("<c><v>{number}</v></c>"),
        _ => format!("<c t='inlineStr'><is><t>{cell}</t></is></c>"),
    };
    let kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut list = String::new();
    let mut relations = String::new();
    for (id, (attributes, rows)) in (1..).zip(sheets) {
        let rows = rows.lines().map(|row| format!("<row>{}</row>", row.split(',').map(cell).collect::<String>()));
        let rows: String = rows.collect();
        add(&format!("xl/worksheets/{id}.xml"), &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"));
        list += &format!("<sheet {attributes} sheetId='{id}' r:id='r{id}'/>");
        relations += &format!("<Relationship Id='r{id}' Type='{kind}/worksheet' Target='worksheets/{id}.xml'/>");
    }
    let root = format!("<Relationship Id='r' Type='{kind}/officeDocument' Target='xl/workbook.xml'/>");
    add("_rels/.rels", &format!("<Relationships>{root}</Relationships>"));
    add("xl/workbook.xml", &format!("<workbook xmlns:r='{kind}'><sheets>{list}</sheets></workbook>"));
    add("xl/_rels/workbook.xml.rels", &format!("<Relationships>{relations}</Relationships>"));
    let strings: String = shared_strings.iter().map(|text| format!("<si><t>{text}</t></si>")).collect();
    add("xl/sharedStrings.xml", &format!("<sst>{strings}</sst>"));
    add("xl/styles.xml", "<styleSheet><cellXfs><xf numFmtId='0'/><xf numFmtId='14'/></cellXfs></styleSheet>");
    archive.finish().unwrap().into_inner()
}
