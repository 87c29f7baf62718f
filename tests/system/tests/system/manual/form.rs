//! No page or block escapes the checks, and the pages hang together.

use std::path::Path;

use rhea_system_tests::parts::checkout;

use super::page::Page;

#[test]
fn every_block_is_of_a_kind_that_is_checked() {
    let doctested = std::fs::read_to_string(checkout().join("src/manual.rs")).unwrap();
    for page in Page::all() {
        assert!(!page.prose.contains("\n\n    "), "{}: fence its indented block", page.path);
        for block in &page.blocks {
            let (place, language) = (&block.place, &*block.language);
            match language {
                "rust" | "toml" | "text" => {}
                "rust,no_run" => assert!(block.text.contains("mqtt::"), "{place} could run"),
                _ => assert!(block.needs_desk(), "{place}: nothing checks a block of {language:?}"),
            }
            let is_listed = doctested.contains(&format!("\"../{}\"", page.path));
            assert!(is_listed || !language.starts_with("rust"), "{place} is not in src/manual.rs");
        }
    }
}

#[test]
fn the_readme_lists_every_page() {
    let readme = Page::read("README.md").prose;
    let (_, contents) = readme.split_once("## The manual").unwrap();
    for Page { path, .. } in Page::all() {
        assert!(path == "README.md" || contents.contains(&format!("({path})")), "{path}");
    }
}

/// What a link to this heading has behind its `#`.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let mut broken = Vec::new();
    for page in Page::all() {
        let links = page.prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let path = Path::new(&page.path);
            let path = if file.is_empty() { path.into() } else { path.with_file_name(file) };
            let has_heading = || {
                let prose = Page::read(path.to_str().unwrap()).prose;
                prose.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            if !checkout().join(&path).exists() || !(heading.is_empty() || has_heading()) {
                broken.push(format!("{}: {link}", page.path));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
