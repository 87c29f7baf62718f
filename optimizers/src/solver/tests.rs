use super::{Problem, Score, Unit};

/// Scores every assignment, with arithmetic of its own.
fn brute_force(problem: &Problem) -> Score {
    let count: usize = problem.units.iter().map(|unit| unit.allowed.len()).product();
    let mut best = (u64::MAX, f64::INFINITY);
    let mut machines = vec![0; problem.units.len()];
    for mut code in 0..count {
        let mut loads = [0u64; 4];
        for (machine, unit) in machines.iter_mut().zip(&problem.units) {
            *machine = unit.allowed[code % unit.allowed.len()];
            code /= unit.allowed.len();
            loads[*machine] += unit.load;
        }
        let mut score = (0, 0.0);
        for (load, capacity) in loads.iter().zip(&problem.capacity) {
            score.0 += load.saturating_sub(*capacity);
        }
        for &(a, b, traffic) in &problem.edges {
            score.1 += traffic * problem.distance[machines[a]][machines[b]];
        }
        if score < best {
            best = score;
        }
    }
    Score { overload: best.0, cost: best.1 }
}

fn assert_allowed(problem: &Problem, machines: &[usize]) {
    assert_eq!(machines.len(), problem.units.len());
    assert!(
        problem.units.iter().zip(machines).all(|(unit, machine)| unit.allowed.contains(machine))
    );
}

#[test]
fn small_problems_equal_brute_force() {
    for seed in 0..400 {
        let problem = Problem::random(seed, 1 + seed as usize % 10, 1 + seed as usize / 10 % 4);
        let (solution, best) = (problem.solve(), brute_force(&problem));
        assert_allowed(&problem, &solution.machines);
        assert!(solution.exact, "seed {seed}");
        assert_eq!(solution.score.overload, best.overload, "seed {seed}");
        assert!((solution.score.cost - best.cost).abs() <= best.cost * 1e-9, "seed {seed}");
    }
}

#[test]
fn the_exact_search_finds_the_best_from_a_poor_start() {
    for seed in 0..100 {
        let problem = Problem::random(seed, 8, 4);
        let neighbours = problem.neighbours();
        let start = problem.units.iter().map(|unit| unit.allowed[0]).collect();
        let mut layout = super::Layout::new(&problem, &neighbours, start);
        let choices = problem.units.iter().map(|unit| unit.allowed.clone()).enumerate().collect();
        assert!(super::exact::improve(&mut layout, choices, usize::MAX));
        let best = brute_force(&problem);
        assert_eq!(layout.score().overload, best.overload, "seed {seed}");
        assert!((layout.score().cost - best.cost).abs() <= best.cost * 1e-9, "seed {seed}");
    }
}

#[test]
fn the_heuristic_is_within_five_percent_on_average() {
    let (mut gaps, mut more_overload) = (Vec::new(), 0);
    for seed in 0..60 {
        let problem = Problem::random(seed, 16, 6);
        let (good, best) = (problem.solve_by_heuristic(), problem.solve_exactly());
        assert_allowed(&problem, &good.machines);
        more_overload += usize::from(good.score.overload > best.score.overload);
        gaps.push((good.score.cost / best.score.cost - 1.0).max(0.0));
    }
    let mean = gaps.iter().sum::<f64>() / gaps.len() as f64;
    assert!(mean < 0.05, "mean gap {mean}");
    assert_eq!(more_overload, 0);
}

#[test]
fn a_large_problem_gets_the_same_valid_answer_each_time() {
    let mut problem = Problem::random(1, 200, 20);
    problem.capacity = vec![800; 20];
    let solution = problem.solve();
    assert_allowed(&problem, &solution.machines);
    assert_eq!((solution.exact, solution.score.overload), (false, 0));
    assert_eq!(solution, problem.solve());
}

#[test]
fn each_edge_of_a_split_is_paid_for() {
    // One output of 10 is read by three units on machine 1. Its input of 25 is the cheaper cut.
    let on = |allowed: &[usize]| Unit { allowed: allowed.to_vec(), load: 0 };
    let problem = Problem {
        units: vec![on(&[0]), on(&[0, 1]), on(&[1]), on(&[1]), on(&[1])],
        edges: vec![(0, 1, 25.0), (1, 2, 10.0), (1, 3, 10.0), (1, 4, 10.0)],
        capacity: vec![1, 1],
        distance: vec![vec![0.0, 2.0], vec![2.0, 0.0]],
    };
    let solution = problem.solve();
    assert_eq!((solution.machines[1], solution.score.cost), (1, 50.0));
}
