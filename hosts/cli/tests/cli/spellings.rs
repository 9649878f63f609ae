//! Files as people save them give the clean file's rows, or an error that says what is unclear.

use flate2::write::GzEncoder;

use super::*;

const CLEAN: &str = "order_id,name,price,day\n1,Zoë,1234.5,2026-01-31\n2,€,0.25,2026-02-01\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn gzipped(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn each_way_to_save_a_file_gives_the_same_rows() {
    let folder = Folder::new();
    fs::write(folder.path("clean.csv"), CLEAN).unwrap();
    folder.ok(&["write", "t", "clean.csv"]);
    let (rows, json) = (folder.rows("t"), folder.rows("t").replace('\'', "\""));
    let semicolons = "order_id;name;price;day\n1;Zoë;1.234,5;31.01.2026\n;;;\n2;€;0,25;1.2.2026\n";
    let dated = |first, second| CLEAN.replace("2026-01-31", first).replace("2026-02-01", second);
    for (name, saved) in [
        ("in.csv.gz", gzipped(CLEAN)),
        ("in.jsonl.gz", gzipped(&json)),
        ("in.jsonl", utf16(&format!("\u{feff}{json}"), u16::to_le_bytes)),
        ("in.txt", utf16(&format!("\u{feff}{}", CLEAN.replace(',', "\t")), u16::to_le_bytes)),
        ("in.csv", utf16(&format!("\u{feff}{CLEAN}"), u16::to_be_bytes)),
        ("in.csv", semicolons.into()),
        ("in.csv", format!("Sales, by day\n\n{CLEAN}\n\n").into()),
        ("in.csv", format!("Sales;;;\n{semicolons}").into()),
        ("in.csv", CLEAN.replace("1234.5", "\"1,234.50\"").into()),
        ("in.csv", dated("1/31/2026", "2/1/2026").into()),
        ("in.csv", dated("31 Jan 2026", "\"February 1, 2026\"").into()),
    ] {
        fs::write(folder.path(name), &saved).unwrap();
        assert_eq!(folder.rows(name), rows, "{}", String::from_utf8_lossy(&saved));
        folder.ok(&["write", "t", name, "--mode=overwrite"]);
        assert_eq!(folder.rows("t"), rows);
    }
    fs::write(folder.path("in.csv"), CLEAN.replace("order_id,name", " Order ID ,NAME")).unwrap();
    folder.ok(&["write", "t", "in.csv", "--mode=overwrite"]);
    assert_eq!(folder.rows("t"), rows);
}

#[test]
fn what_could_mean_two_things_waits_for_a_flag() {
    let folder = Folder::new();
    for (number, (saved, flag, row)) in [
        ("id,at\n1,01/02/2026\n", "--day-first", "{'id':1,'at':'2026-02-01'}"),
        ("id,at\n1,01/02/2026\n", "--month-first", "{'id':1,'at':'2026-01-02'}"),
        ("id;at\n1;1,234\n", "--decimal-comma", "{'id':1,'at':1.234}"),
        ("id;at\n1;1.234\n", "--decimal-comma", "{'id':1,'at':1234}"),
        ("id;at\n1;1,234\n", "--decimal-point", "{'id':1,'at':1234}"),
    ]
    .into_iter()
    .enumerate()
    {
        let table = format!("t{number}");
        folder.save("in.csv", saved);
        for part in ["line 2", "column `at`", flag] {
            folder.fails(&["write", &table, "in.csv"], 1, part);
        }
        assert!(!folder.path(&table).exists());
        folder.ok(&["write", &table, "in.csv", flag]);
        assert_eq!(folder.rows(&table), row);
    }
}

#[test]
fn a_late_value_or_key_is_kept() {
    let folder = Folder::new();
    folder.save("in.csv", &format!("n,day\n{}1.5,13/02/2026\n", "1,01/02/2026\n".repeat(20_000)));
    let rows = folder.rows("in.csv");
    assert!(rows.starts_with("{'n':1.0,'day':'2026-02-01'}") && rows.contains("'n':1.5"));
    folder.save("in.jsonl", &format!("{}{{'late':2}}\n", "{'n':1}\n".repeat(20_000)));
    assert!(folder.rows("in.jsonl").ends_with("{'n':null,'late':2}"));
}

#[test]
fn a_file_that_is_cut_short_or_of_two_encodings_is_refused() {
    let folder = Folder::new();
    fs::write(folder.path("in.csv.gz"), &gzipped(CLEAN)[..50]).unwrap();
    folder.fails(&["write", "t", "in.csv.gz"], 1, "cannot read in.csv.gz");
    fs::write(folder.path("in.csv"), b"a\nZo\xc3\xab\nZo\xeb\n").unwrap();
    folder.fails(&["write", "t", "in.csv"], 1, "line 3 is not UTF-8");
}

#[test]
fn an_encoding_is_never_guessed() {
    let (folder, cyrillic) = (Folder::new(), "id,city\r1,Москва\r");
    for (encoding, saved, line) in [
        ("windows-1251", encoding_rs::WINDOWS_1251.encode(cyrillic).0.into_owned(), 2),
        ("shift_jis", encoding_rs::SHIFT_JIS.encode(cyrillic).0.into_owned(), 2),
        ("utf-16be", utf16(cyrillic, u16::to_be_bytes), 1),
        ("utf-16le", utf16(cyrillic, u16::to_le_bytes), 1),
    ] {
        fs::write(folder.path("in.csv"), saved).unwrap();
        let message =
            format!("line {line} is not UTF-8; name the file's encoding, such as windows-1252");
        folder.fails(&["write", encoding, "in.csv"], 1, &message);
        folder.ok(&["write", encoding, "in.csv", "--encoding", encoding]);
        assert_eq!(folder.rows(encoding), "{'id':1,'city':'Москва'}");
    }

    // A BOM wins, U+FFFD is a character like any other, and one may lie across two buffers.
    let value = "\u{fffd}𠮷".repeat(100_000);
    let saved = utf16(&format!("\u{feff}s\n{value}"), u16::to_le_bytes);
    fs::write(folder.path("in.csv"), &saved).unwrap();
    folder.ok(&["write", "t", "in.csv", "--encoding=windows-1251"]);
    assert!(folder.rows("t") == format!("{{'s':'{value}'}}"));
    fs::write(folder.path("in.csv"), &saved[..saved.len() - 2]).unwrap();
    folder.fails(&["write", "u", "in.csv"], 1, "line 2 is not UTF-16LE");
}

#[test]
fn a_title_is_told_from_a_header() {
    let folder = Folder::new();
    for (saved, row) in [
        ("Exported:,2026-01-31\n\nid,n\n1,2\n", "{'id':1,'n':2}"),
        ("Sales report\nname,city\nann,rome\n", "{'name':'ann','city':'rome'}"),
        ("Sales report\n\nregion,2026\neast,1\n", "{'region':'east','2026':1}"),
    ] {
        folder.save("in.csv", saved);
        assert_eq!(folder.rows("in.csv"), row);
    }
    for saved in ["name,\nann,\nbob,y\ncid,z\n", "name\nDoe, J\nRoe, K\n"] {
        folder.save("in.csv", saved);
        folder.fails(&["write", "t", "in.csv"], 1, "--skip-rows");
    }
}

#[test]
fn a_column_that_ends_up_as_text_is_as_it_was_written() {
    let folder = Folder::new();
    folder.save("a.csv", "id,v\n1,31/01/2026\n");
    folder.save("b.csv", "id,v\n2,soon\n");
    folder.ok(&["write", "t", "a.csv", "b.csv"]);
    assert!(folder.rows("t").starts_with("{'id':1,'v':'31/01/2026'}"));
}
