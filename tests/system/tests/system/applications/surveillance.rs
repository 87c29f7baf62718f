use image::{Rgb, RgbImage};
use rhea::msgs::sensor_msgs::{CompressedImage, Image};
use rhea::prelude::*;
use rhea::testing::{Harness, Script, items, timed};
use rhea_system_tests::shared::shared;

use super::camera::{self, Frame};
use super::motion::{Event, difference, watch};
use super::yard::yard;
use super::{recorded, run};

fn grey() -> RgbImage {
    RgbImage::from_pixel(32, 24, Rgb([100; 3]))
}

#[test]
fn walkers_are_motion_and_the_lawn_in_front_is_not() {
    for (topic, expected) in [("/camera/image/compressed", 27..=29), ("/camera/image_raw", 4..=5)] {
        let Some(camera) = recorded("ros2-walkers", topic) else { return };
        let shots = items(&watch(&camera::frames(&camera), secs(2)).0);
        assert!(expected.contains(&shots.len()), "{} of {topic}", shots.len());
        for shot in shots {
            let image = image::load_from_memory(&shot.jpeg).unwrap();
            let [_, top, _, height] = shot.area;
            assert!(((top + height) as u32) < image.height() * 3 / 4, "{:?}", shot.area);
        }
    }
}

#[test]
fn a_still_scene_is_no_motion_through_noise_compression_and_a_change_of_light() {
    let Some(file) = shared("data/camera/walkers/00.jpg") else { return };
    let reference = image::open(file).unwrap().into_rgb8();
    let brighter = camera::jpeg(&image::imageops::brighten(&reference, 30));
    let mut later = image::load_from_memory(&brighter).unwrap().into_rgb8();
    let mut noise = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        later.put_pixel(noise.u32(..384), noise.u32(..288), Rgb([255; 3]));
    }
    assert_eq!(difference(&reference, &later), None);
}

#[test]
fn the_area_is_that_of_the_change() {
    let mut image = grey();
    camera::fill(&mut image, [0, 0, 2, 24], [255; 3]);
    camera::fill(&mut image, [27, 20, 5, 4], [100, 100, 181]);
    assert_eq!(difference(&grey(), &image), Some([27, 20, 5, 4]));
    assert_eq!(difference(&grey(), &RgbImage::new(1, 1)), Some([0, 0, 1, 1]));
}

#[test]
fn a_fast_camera_is_sampled_and_each_silence_is_one_alarm() {
    let times = (1..100).chain(1001..1100).map(|n| millis(n * 10));
    let frames = Script::new(times.map(|at| (at, Frame::of(grey())))).live();
    let mut events = Harness::new(&watch(&frames, secs(2)).1);
    let alarms = [3, 13].map(|at| (secs(at), Event::Alarm("no frame for 2s".into())));
    assert_eq!(events.run_to_end().recording().items, alarms);
    assert_eq!(events.node("decode").items_out, 20);
}

#[test]
fn frames_that_cannot_be_decoded_are_rejected_and_count_as_silence() {
    let raw = |encoding: &str, width, step| {
        let (encoding, data) = (encoding.into(), vec![0; 12].into());
        Frame::Raw(Image { encoding, width, height: 2, step, data, ..Image::default() })
    };
    let junk = Frame::Compressed(CompressedImage { data: "junk".into(), ..Default::default() });
    let frames =
        [junk, raw("yuv422", 2, 6), raw("rgb8", 3, 9), raw("rgb8", u32::MAX, 6), raw("rgb8", 0, 0)];
    let frames = Script::new((1..).map(|n| millis(n * 250)).zip(frames)).live();
    let mut events = Harness::new(&watch(&frames, secs(2)).1);
    let alarm = (secs(2), Event::Alarm("no frame for 2s".into()));
    assert_eq!(events.run_to_end().recording().items, [alarm]);
    assert_eq!(events.node("decode").rejected, 5);
}

#[test]
fn the_simulated_yard_is_still_then_has_a_visitor_then_goes_silent() {
    let events = timed(&watch(&yard(secs(2)), secs(2)).1);
    let ((alarmed, last), motions) = events.split_last().unwrap();
    assert!(matches!(last, Event::Alarm(_)) && (secs(5)..millis(5200)).contains(alarmed));
    assert!(motions.len() > 15 && motions[0].0 >= millis(950), "{events:?}");
    assert!(motions.iter().all(|(_, event)| matches!(event, Event::Motion { .. })));
}

#[test]
fn with_no_arguments_it_writes_the_pictures_that_it_reports() {
    let (exit, directory) = run("surveillance", &[]);
    let lines = exit.assert(0, &[]).stdout.lines();
    let events = Vec::from_iter(lines.map(|line| serde_json::from_str::<Event>(line).unwrap()));
    let mut pictures = 0;
    for event in events {
        if let Event::Motion { file, .. } = event {
            assert_eq!(
                image::open(directory.path().join("pictures").join(file)).unwrap().width(),
                160
            );
            pictures += 1;
        }
    }
    assert!(pictures > 0);
}
