//! A page of the manual, as prose and fenced blocks.

use rhea_system_tests::parts::checkout;

pub struct Page {
    /// From the root of the checkout.
    pub path: String,
    pub prose: String,
    pub blocks: Vec<Block>,
}

pub struct Block {
    /// Its page and line.
    pub place: String,
    pub language: String,
    pub text: String,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let files = checkout().join("docs").read_dir().unwrap();
        let paths = files.map(|file| format!("docs/{}", file.unwrap().file_name().display()));
        let paths = paths.filter(|path| path.ends_with(".md")).chain(["README.md".into()]);
        paths.map(|path| Self::read(&path)).collect()
    }

    pub fn read(path: &str) -> Self {
        let text = std::fs::read_to_string(checkout().join(path)).expect(path);
        let (mut prose, mut blocks) = (String::new(), Vec::new());
        let mut lines = text.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            let Some(language) = line.trim_start().strip_prefix("```") else {
                prose.extend([line, "\n"]);
                continue;
            };
            let inside = lines.by_ref().take_while(|(line, _)| line.trim() != "```");
            let text = inside.flat_map(|(line, _)| [line, "\n"]).collect();
            blocks.push(Block {
                place: format!("{path}:{number}"),
                language: language.into(),
                text,
            });
        }
        Self { path: path.into(), prose, blocks }
    }
}

impl Block {
    pub fn is_manifest(&self) -> bool {
        self.language == "toml" && self.text.starts_with("# Cargo.toml\n")
    }

    pub fn is_configuration(&self) -> bool {
        self.language == "toml" && !self.is_manifest()
    }

    /// Whether it is checked only by following its page at a [`Desk`](super::desk::Desk).
    pub fn needs_desk(&self) -> bool {
        ["sh", "json", "yaml"].contains(&&*self.language)
    }
}
