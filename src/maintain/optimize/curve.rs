//! Space-filling curves: one key for a point, such that near keys are near points.
//!
//! ```text
//! Z-order         Hilbert
//!  5  7 13 15      5  6  9 10
//!  4  6 12 14      4  7  8 11
//!  1  3  9 11      3  2 13 12
//!  0  2  8 10      0  1 14 15
//! ```
//!
//! On either, the keys that share some leading bits fill a box. Files that are cut at such *cells*
//! have bounds that do not overlap, which a cut anywhere else would make them do.

/// How points are put in order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Curve {
    ZOrder,
    Hilbert,
}

impl Curve {
    /// The key of each point, given each axis's coordinates of `bits` bits.
    pub(super) fn keys(self, mut axes: Vec<Vec<u32>>, bits: u32) -> Vec<i64> {
        if self == Self::Hilbert {
            turn(&mut axes, bits);
        }
        let mut keys = vec![0; axes[0].len()];
        for bit in (0..bits).rev() {
            for axis in &axes {
                keys.iter_mut()
                    .zip(axis)
                    .for_each(|(key, x)| *key = *key << 1 | i64::from(x >> bit & 1));
            }
        }
        keys
    }
}

/// Turns coordinates so that interleaving their bits follows the Hilbert curve: the method of
/// J. Skilling, "Programming the Hilbert curve" (2004), an axis at a time and without branches.
fn turn(axes: &mut [Vec<u32>], bits: u32) {
    let is_set = |x: u32, bit: u32| 0_u32.wrapping_sub(x >> bit & 1);
    let (first, others) = axes.split_first_mut().expect("a curve has an axis");
    for bit in (1..bits).rev() {
        let below = (1 << bit) - 1;
        first.iter_mut().for_each(|x| *x ^= below & is_set(*x, bit));
        for axis in others.iter_mut() {
            for (x, y) in first.iter_mut().zip(axis) {
                let swapped = (*x ^ *y) & below & !is_set(*y, bit);
                *x ^= swapped | below & is_set(*y, bit);
                *y ^= swapped;
            }
        }
    }
    // From a Gray code to its place in the sequence.
    let mut last = first.clone();
    for axis in others.iter_mut() {
        axis.iter_mut().zip(&mut last).for_each(|(x, last)| (*x, *last) = (*x ^ *last, *x ^ *last));
    }
    for shift in [1, 2, 4, 8, 16] {
        last.iter_mut().for_each(|x| *x ^= *x >> shift);
    }
    for axis in axes {
        axis.iter_mut().zip(&last).for_each(|(x, parities)| *x ^= parities >> 1);
    }
}

/// The first key of each file but the first, given the sorted keys of a sample and how many of those
/// make a file. Cells are halved until they are nearer that size than their halves would be.
pub(super) fn cuts(sample: &[i64], per_file: f64) -> Vec<i64> {
    let (mut cells, mut pending) = (Vec::new(), vec![(0, sample)]);
    while let Some((start, keys)) = pending.pop() {
        match keys {
            &[first, .., last] if first != last && keys.len() as f64 > per_file * 2_f64.sqrt() => {
                let bit = (first ^ last).ilog2();
                let middle = last >> bit << bit;
                let (low, high) = keys.split_at(keys.partition_point(|&key| key < middle));
                pending.extend([(middle, high), (start, low)]);
            }
            _ => cells.push((start, keys.len())),
        }
    }
    // A nearly empty cell joins the next, or at the end the one before.
    let is_tiny = |keys: usize| (keys as f64) < per_file / 4.0;
    let (mut cuts, mut held, mut left) = (Vec::new(), 0, sample.len());
    for (start, keys) in cells {
        if !is_tiny(held) && !is_tiny(left) {
            cuts.push(start);
            held = 0;
        }
        (held, left) = (held + keys, left - keys);
    }
    cuts
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every point of a grid, in the order of its keys, which must be each number once.
    fn path(curve: Curve, axes: u32, bits: u32) -> Vec<Vec<u32>> {
        let points = 0..1_u32 << (axes * bits);
        let axis = |at| points.clone().map(|n| (n >> (at * bits)) % (1 << bits)).collect();
        let axes: Vec<Vec<u32>> = (0..axes).map(axis).collect();
        let mut path = vec![Vec::new(); points.len()];
        for (point, key) in curve.keys(axes.clone(), bits).into_iter().enumerate() {
            path[key as usize] = axes.iter().map(|axis| axis[point]).collect();
        }
        assert!(path.iter().all(|point| !point.is_empty()));
        path
    }

    #[test]
    fn each_step_of_the_hilbert_curve_goes_to_a_neighbour() {
        for (axes, bits) in [(1, 5), (2, 5), (3, 3), (4, 3)] {
            for step in path(Curve::Hilbert, axes, bits).windows(2) {
                let distance: u32 = step[0].iter().zip(&step[1]).map(|(a, b)| a.abs_diff(*b)).sum();
                assert_eq!(distance, 1, "{step:?}");
            }
        }
    }

    #[test]
    fn the_curves_are_as_drawn() {
        let start = |curve| path(curve, 2, 2)[..5].concat();
        assert_eq!(start(Curve::ZOrder), [0, 0, 0, 1, 1, 0, 1, 1, 0, 2]);
        assert_eq!(start(Curve::Hilbert), [0, 0, 1, 0, 1, 1, 0, 1, 0, 2]);
    }

    #[test]
    fn files_are_whole_cells_and_none_is_tiny() {
        assert_eq!(cuts(&Vec::from_iter(0..64), 13.0), [16, 32, 48]);
        assert_eq!(cuts(&Vec::from_iter((0..32).chain([1000])), 16.0), [16]);
        assert_eq!(cuts(&[7; 100], 10.0), [0; 0]);
    }
}
