//! Join patterns.

use std::collections::BTreeMap;

use crate::config::Config;
use crate::executor::End;
use crate::pattern::{JoinPattern, Pattern};
use crate::testing::{Harness, Script, failure, items};
use crate::{Stream, secs};

/// Three rules over the numbers and a channel of spares, which [`by_hand`] mirrors.
fn rules(numbers: Stream<u8>) -> Stream<[u8; 3]> {
    let mut join = JoinPattern::new();
    let (input, spare) = (join.input(numbers), join.channel_with([4_u8, 1]));
    let end = join.completion_of(input);
    join.rule((input, spare, input)).when(|(a, b, c)| a + b == *c).then(|(a, b, c), out| {
        out.emit([a, b, c]);
    });
    join.rule((input, input)).when(|(a, b)| a == b).then(move |(a, _), out| {
        out.emit([a, a, 0]);
        out.send(spare, a / 2);
    });
    join.rule((end, spare)).then(move |((), left), out| {
        out.emit([left, 0, 0]);
        out.send(end, ());
    });
    join.into_stream()
}

fn by_hand(numbers: &[u8]) -> Vec<[u8; 3]> {
    let (mut input, mut spare, mut out) = (Vec::<u8>::new(), vec![4, 1], Vec::new());
    for &number in numbers {
        input.push(number);
        loop {
            let (inputs, spares) = (input.len(), spare.len());
            let triples = (0..inputs)
                .flat_map(|a| (0..spares).flat_map(move |b| (0..inputs).map(move |c| (a, b, c))));
            let mut sums = triples.filter(|&(a, b, c)| a != c && input[a] + spare[b] == input[c]);
            let mut pairs = (0..inputs).flat_map(|a| (0..inputs).map(move |c| (a, c)));
            let (a, c) = if let Some((a, b, c)) = sums.next() {
                out.push([input[a], spare.remove(b), input[c]]);
                (a, c)
            } else if let Some((a, c)) = pairs.find(|&(a, c)| a != c && input[a] == input[c]) {
                out.push([input[a], input[a], 0]);
                spare.push(input[a] / 2);
                (a, c)
            } else {
                break;
            };
            input.remove(a.max(c));
            input.remove(a.min(c));
        }
    }
    out.into_iter().chain(spare.into_iter().map(|left| [left, 0, 0])).collect()
}

#[test]
fn rules_go_in_order_and_messages_oldest_first_whatever_the_batches_and_restores() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let numbers: Vec<_> = (0..30).map(|_| random.u8(..16)).collect();
        let (cut, mut saved, mut config) = (random.usize(..30), BTreeMap::new(), Config::default());
        config.limits.batch_items = [1, 2, 1024][random.usize(..3)];
        let script = Script::new((1..).map(secs).zip(numbers[..cut].to_vec()));
        let mut before = Harness::with_config(&rules(script.live()), &config).unwrap();
        for second in [5, 10, 30] {
            before.run_to(secs(second)).save(&mut saved).unwrap();
        }
        let rest = rules(Stream::from_iter(numbers[cut..].to_vec()));
        let mut after = Harness::with_config(&rest, &config).unwrap();
        after.restore(&saved).unwrap();
        let rest = after.run_to_end().recording().into_completed();
        assert_eq!([before.recording().into_items(), rest].concat(), by_hand(&numbers), "{seed}");
    }
}

#[test]
fn two_inputs_meet_with_the_time_of_the_later_and_what_is_left_is_counted() {
    let mut join = JoinPattern::new();
    let jobs = join.input(Script::new((1..).map(secs).zip("abc".chars())).complete(secs(4)).live());
    let workers = join.input(Script::new([(secs(5), 1), (secs(6), 2)]).complete(secs(7)).live());
    join.rule((jobs, workers)).then(|pair, out| out.emit(pair));
    let stamped = join.into_stream().pattern(Pattern::first(|pair: &(char, u8)| Some(*pair)));
    let mut harness = Harness::new(&stamped.emit(|(pair,)| (*pair, pair.time.as_millis())));
    let pairs = harness.run_to_end().recording().into_completed();
    assert_eq!(pairs, [(('a', 1), 5000), (('b', 2), 6000)]);
    assert_eq!(harness.node("join_pattern").dropped, 1);
}

#[test]
fn rules_that_never_rest_go_only_as_far_as_they_are_read() {
    let mut join = JoinPattern::new();
    let count = join.input(Stream::just(0));
    join.rule(count).then(move |n, out| {
        out.emit(n);
        out.send(count, n + 1);
    });
    assert_eq!(items(&join.into_stream().take(3)), [0, 1, 2]);
}

#[test]
fn messages_past_the_cap_fail_the_node() {
    let mut join = JoinPattern::<()>::new();
    let cells = join.input(Stream::just(()));
    join.rule(cells).then(move |(), out| (0..2).for_each(|_| out.send(cells, ())));
    let mut config = Config::default();
    config.limits.max_held = 5000;
    let end = Harness::with_config(&join.into_stream(), &config).unwrap().run_to_end().recording();
    let Some((_, End::Error(error))) = end.end else { panic!("it did not fail") };
    assert!(error.node() == Some("join_pattern") && error.to_string().contains("`max_held`"));
}

#[test]
fn a_misused_join_pattern_says_how() {
    let foreign = JoinPattern::<()>::new().channel::<u8>();
    let cause = |build: &dyn Fn(&mut JoinPattern<()>, crate::pattern::Channel<u8>)| {
        let mut join = JoinPattern::new();
        let own = join.input(Stream::just(1));
        build(&mut join, own);
        failure(&join.into_stream()).cause().to_owned()
    };
    assert!(cause(&|_, _| ()).contains("no rule"));
    assert!(cause(&|join, own| join.rule((own, foreign)).then(|_, _| ())).contains("another"));
    assert!(cause(&|join, _| _ = join.completion_of(foreign)).contains("no input"));
    let sends = cause(&|join, own| join.rule(own).then(move |n, out| out.send(foreign, n)));
    assert!(sends.contains("a rule sent to a channel of another"));
    assert!(failure(&JoinPattern::<()>::new().into_stream()).cause().contains("no input"));
}
