//! Paths of whole numbers that start at zero and stay within `fineness / 2` of their targets, with
//! few changes.

/// For numbers that fit in an i64. `f64::floor` is a library call on baseline x86-64.
fn floor(number: f64) -> f64 {
    let truncated = number as i64;
    (truncated - i64::from(truncated as f64 > number)) as f64
}

/// Changes of position: stay for as long as the band allows, then go where the next stay is longest.
pub(super) fn steps(targets: &[f64], fineness: u8) -> Vec<i64> {
    let (radius, mut position, mut changes) =
        (f64::from(fineness) / 2.0, 0.0, vec![0; targets.len()]);
    for (step, &target) in targets.iter().enumerate() {
        if (target - position).abs() <= radius {
            continue;
        }
        let band = |target: f64| (-floor(radius - target), floor(target + radius));
        let (mut low, mut high) = band(target);
        for (later_low, later_high) in targets[step + 1..].iter().copied().map(band) {
            if later_low > high || later_high < low {
                break;
            }
            (low, high) = (low.max(later_low), high.min(later_high));
        }
        let next = position.min(high).max(low);
        changes[step] = (next - std::mem::replace(&mut position, next)) as i64;
    }
    changes
}

/// Changes of velocity. They come at multiples of a power of two, as large as will do, so that the
/// dimensions change together.
pub(super) fn ramps(targets: &[f64], fineness: u8) -> Vec<i64> {
    let (radius, mut changes) = (f64::from(fineness) / 2.0, vec![0; targets.len()]);
    let (mut step, mut position, mut velocity) = (0, 0.0, 0.0);
    let longest = usize::from(fineness).next_power_of_two();
    while step < targets.len() {
        let (ahead, aligned) = (&targets[step..], 1 << (step | longest).trailing_zeros());
        let mut len = aligned.min(ahead.len());
        let holds = |(&target, steps): (&f64, u32)| {
            (target - position - velocity * f64::from(steps)).abs() <= radius
        };
        if !ahead[..len].iter().zip(1..).all(holds) {
            // The velocities that stay in the band: for the longest aligned stretch, and for longest.
            let (mut for_stretch, mut range) = ((velocity, velocity), (f64::MIN, f64::MAX));
            len = 1;
            for (steps, &target) in (1..=2 * longest).zip(ahead) {
                let (rise, run) = (target - position, steps as f64);
                let narrowed = (
                    range.0.max(-floor((radius - rise) / run)),
                    range.1.min(floor((rise + radius) / run)),
                );
                if narrowed.0 > narrowed.1 {
                    break;
                }
                range = narrowed;
                if steps <= aligned && (steps.is_power_of_two() || steps == ahead.len()) {
                    (len, for_stretch) = (steps, range);
                }
            }
            if !(for_stretch.0..=for_stretch.1).contains(&velocity) {
                let next = f64::clamp(velocity, range.0, range.1);
                changes[step] = (next - std::mem::replace(&mut velocity, next)) as i64;
            }
        }
        position += velocity * len as f64;
        step += len;
    }
    changes
}
