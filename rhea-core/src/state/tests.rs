use super::*;

fn save(state: &mut KeyedState<u8, u32>) -> Changes {
    let mut changes = Changes::new();
    State::saving(&mut changes).keyed("counts", state).unwrap();
    changes
}

#[test]
fn a_save_holds_only_what_changed_and_restores_the_whole() {
    let mut counts = KeyedState::new();
    for key in 0..100 {
        *counts.entry(&key, 100, || 0).unwrap() += 1;
    }
    let mut saved = Saved::default();
    saved.apply(save(&mut counts));
    *counts.get_mut(&7).unwrap() += 1;
    *counts.get_mut(&7).unwrap() += 1;
    counts.remove(&8);
    let changes = save(&mut counts);
    assert_eq!(changes.len(), 2);
    saved.apply(changes);
    assert!(save(&mut counts).is_empty());

    let mut restored = KeyedState::<u8, u32>::new();
    State::restoring(&saved).keyed("counts", &mut restored).unwrap();
    assert_eq!((restored.len(), restored.get(&7), restored.get(&8)), (99, Some(&3), None));
    assert!(save(&mut restored).is_empty());
}

#[test]
fn a_key_past_the_cap_names_the_setting() {
    let mut state = KeyedState::new();
    state.entry(&1, 1, || ()).unwrap();
    assert!(state.entry(&1, 1, || ()).is_ok());
    assert!(state.entry(&2, 1, || ()).unwrap_err().to_string().contains("max_keys"));
}

#[test]
fn timers_fire_by_time_then_key_after_a_restore() {
    let mut timers = Timers::<char, u32>::new();
    for (key, time) in [('c', 5), ('b', 9), ('a', 5), ('b', 1), ('d', 2), ('e', 7)] {
        timers.set(key, time);
    }
    timers.cancel(&'d');
    let (mut changes, mut saved) = (Changes::new(), Saved::default());
    State::saving(&mut changes).timers("due", &mut timers).unwrap();
    saved.apply(changes);
    let mut timers = Timers::<char, u32>::new();
    State::restoring(&saved).timers("due", &mut timers).unwrap();
    let fired: Vec<_> = std::iter::from_fn(|| timers.pop_due(5)).collect();
    assert_eq!((fired, timers.earliest()), (vec![(1, 'b'), (5, 'a'), (5, 'c')], Some(7)));
}
