//! Finds frontal faces with SeetaFace.

use std::path::PathBuf;

use rhea::operator::{Operator, Output};
use rhea::{Error, Result};
use rustface::{ImageData, Model};

use super::camera::{Area, Picture};

/// The side of the detector's window, in pixels.
const SMALLEST: u32 = 40;

/// Pairs each picture with its faces. Only the machine that runs it reads the model.
#[derive(Clone)]
pub struct Faces {
    file: Option<PathBuf>,
    model: Option<Model>,
}

impl Faces {
    pub fn new(file: Option<PathBuf>) -> Self {
        Self { file, model: None }
    }
}

impl Operator<Picture> for Faces {
    type Out = (Picture, Vec<Area>);

    fn on_start(&mut self, _: &mut Output<'_, Self::Out>) -> Result<()> {
        let help =
            "give --face-model the file model/seeta_fd_frontal_v1.0.bin of the crate rustface";
        let file = self.file.clone().or_else(fetched_by_cargo);
        let file = file.ok_or_else(|| Error::new("cannot find a face model").help(help))?;
        let model = std::fs::read(&file).and_then(|bytes| rustface::read_model(&bytes[..]));
        self.model = Some(model.map_err(|why| {
            Error::new(format!("cannot read the face model `{}`: {why}", file.display())).help(help)
        })?);
        Ok(())
    }

    fn on_item(&mut self, picture: Picture, out: &mut Output<'_, Self::Out>) -> Result<()> {
        let grey = image::imageops::grayscale(&picture.to_image());
        let mut faces = Vec::new();
        if grey.width().min(grey.height()) >= SMALLEST {
            // A detector cannot move between threads, so none is kept.
            let model = self.model.clone().expect("an operator is started first");
            let mut detector = rustface::create_detector_with_model(model);
            detector.set_min_face_size(SMALLEST);
            detector.set_score_thresh(2.0);
            detector.set_pyramid_scale_factor(0.8);
            detector.set_slide_window_step(4, 4);
            for face in detector.detect(&ImageData::new(&grey, grey.width(), grey.height())) {
                let area = face.bbox();
                faces.push([area.x(), area.y(), area.width() as i32, area.height() as i32]);
            }
        }
        out.push((picture, faces));
        Ok(())
    }
}

/// The crate rustface holds the model, but does not build it in.
fn fetched_by_cargo() -> Option<PathBuf> {
    let cargo = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let cargo = cargo.or_else(|| Some(std::env::home_dir()?.join(".cargo")))?;
    let registries = cargo.join("registry/src").read_dir().ok()?.flatten();
    let crates = registries.filter_map(|registry| registry.path().read_dir().ok()).flatten();
    (crates.flatten())
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("rustface-"))
        .map(|entry| entry.path().join("model/seeta_fd_frontal_v1.0.bin"))
        .find(|file| file.is_file())
}
