//! The colours for a dark terminal, for a light one, and for one that does not say which it is.

use ratatui::style::Color;

use super::{Colours, Theme};
use crate::document::line::Ink;

pub type Rgb = [u8; 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hue {
    Text,
    Grey,
    Green,
    Amber,
    Red,
    Blue,
    Violet,
    Teal,
    Indigo,
    Steel,
    Pink,
}

/// For each hue: its colour on dark, on light and on either, and which of xterm's 256 fills an area on dark and on light.
const HUES: [(Hue, [u32; 3], [u8; 2]); 11] = [
    (Hue::Text, [0xe6e9ef, 0x24292f, 0x818893], [238, 253]),
    (Hue::Grey, [0x939bab, 0x5c6573, 0x818893], [237, 254]),
    (Hue::Green, [0x56d998, 0x0b7a48, 0x36a268], [23, 194]),
    (Hue::Amber, [0xf2bd5c, 0x96590a, 0xc48218], [58, 230]),
    (Hue::Red, [0xff757f, 0xc9203a, 0xe8565c], [52, 224]),
    (Hue::Blue, [0x6cb2ff, 0x0b62ce, 0x4a8fe7], [24, 153]),
    (Hue::Violet, [0xc49bff, 0x7a3fd1, 0xa278e0], [54, 189]),
    (Hue::Teal, [0x45d0dc, 0x087381, 0x1f9fab], [30, 195]),
    (Hue::Indigo, [0x9aa5ff, 0x4a52d1, 0x7880f0], [60, 147]),
    (Hue::Steel, [0x8fb3d6, 0x44678c, 0x6a8caf], [59, 152]),
    (Hue::Pink, [0xf28fd2, 0xb02f88, 0xd068b0], [53, 225]),
];
/// None of them is green, amber or red, which tell of health.
const SERIES: [Hue; 6] = [Hue::Blue, Hue::Violet, Hue::Teal, Hue::Indigo, Hue::Steel, Hue::Pink];
/// Taken for the background of a terminal that does not say.
const DARK: Rgb = [0x1a, 0x1c, 0x22];

impl Hue {
    pub fn of(ink: Ink) -> Self {
        match ink {
            Ink::Plain | Ink::Strong => Self::Text,
            Ink::Faint => Self::Grey,
            Ink::Accent => Self::Blue,
            Ink::Warn => Self::Amber,
            Ink::Good => Self::Green,
            Ink::Bad => Self::Red,
            Ink::Series(place) => SERIES[usize::from(place) % SERIES.len()],
        }
    }
}

/// What a background is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Area,
    Cursor,
    Tint,
}

/// A hue, mixed into the terminal's background. A cell holds it in the three bytes of a colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Paint {
    pub hue: Hue,
    /// In percent.
    pub strength: u8,
    pub role: Role,
}

impl Paint {
    pub fn new(hue: Hue, strength: u8) -> Self {
        Self { hue, strength, role: Role::Area }
    }

    pub fn of(colour: Color) -> Option<Self> {
        let Color::Rgb(hue, strength, role) = colour else { return None };
        let role = *[Role::Area, Role::Cursor, Role::Tint].get(usize::from(role))?;
        Some(Self { hue: HUES.get(usize::from(hue))?.0, strength, role })
    }
}

impl From<Paint> for Color {
    fn from(Paint { hue, strength, role }: Paint) -> Self {
        Self::Rgb(hue as u8, strength, role as u8)
    }
}

/// As WCAG defines it.
fn luminance(colour: Rgb) -> f32 {
    let [r, g, b] = colour.map(|part| ((f32::from(part) / 255.0 + 0.055) / 1.055).powf(2.4));
    0.2126 * r + 0.7152 * g + 0.0722 * b
}

impl Theme {
    /// The foreground and the background of a cell.
    pub(super) fn colours_of(self, ink: Option<Paint>, behind: Option<Paint>) -> (Color, Color) {
        let can_tint = self.colours == Colours::All && self.background.is_some();
        let behind = behind.filter(|it| it.role != Role::Tint || can_tint);
        let background = self.background.unwrap_or(DARK);
        let is_light = luminance(background) > 0.2;
        let set = if self.background.is_none() && behind.is_none() { 2 } else { usize::from(is_light) };
        let mixed = |Paint { hue, strength, .. }| {
            let ([_, full @ ..], share) = (HUES[hue as usize].1[set].to_be_bytes(), f32::from(strength) / 100.0);
            let part = |at: usize| (f32::from(full[at]) * share + f32::from(background[at]) * (1.0 - share)) as u8;
            (part(0), part(1), part(2))
        };
        // The terminal's own text may not read on a background that was guessed.
        let ink = ink.or((self.background.is_none() && behind.is_some()).then(|| Paint::new(Hue::Text, 100)));
        let [ink, behind] = match self.colours {
            Colours::None => [None; 2],
            Colours::All => [ink, behind].map(|paint| paint.map(|it| mixed(it).into())),
            // The 256 have few faint colours, and the nearest is often of another hue.
            Colours::Indexed => [
                ink.map(|it| match it.strength {
                    ..50 => [240, 249][usize::from(is_light)],
                    _ => anstyle_lossy::rgb_to_xterm(mixed(it).into()).0,
                }),
                behind.map(|it| match it.role {
                    Role::Area if it.strength < 30 => [234 + it.strength / 9, 255][usize::from(is_light)],
                    Role::Cursor => HUES[Hue::Grey as usize].2[usize::from(is_light)],
                    _ => HUES[it.hue as usize].2[usize::from(is_light)],
                }),
            ]
            .map(|index| index.map(Color::Indexed)),
        };
        (ink.unwrap_or_default(), behind.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLACK: Rgb = [0x1e; 3];
    const WHITE: Rgb = [0xff; 3];

    /// The least contrast of any text. `told` is the background that the terminal has named, and `real` what it has.
    fn least_contrast(told: Option<Rgb>, real: Rgb, behind: Option<Paint>) -> f32 {
        let theme = Theme { colours: Colours::All, ascii: false, background: told };
        let light = |colour| luminance(if let Color::Rgb(r, g, b) = colour { [r, g, b] } else { real }) + 0.05;
        let contrast = |hue| {
            let (ink, behind) = theme.colours_of(Some(Paint::new(hue, 100)), behind);
            (light(ink) / light(behind)).max(light(behind) / light(ink))
        };
        HUES.map(|(hue, ..)| contrast(hue)).into_iter().fold(f32::MAX, f32::min)
    }

    #[test]
    fn every_colour_reads_on_dark_on_light_and_under_the_cursor() {
        let cursor = Some(Paint { role: Role::Cursor, ..Paint::new(Hue::Blue, 20) });
        for real in [BLACK, WHITE] {
            assert!(least_contrast(Some(real), real, None) >= 4.5, "{real:?}");
            assert!(least_contrast(Some(real), real, cursor) >= 3.9, "{real:?}");
            assert!(least_contrast(None, real, cursor) >= 4.0, "{real:?}");
        }
        assert!(least_contrast(None, BLACK, None) >= 4.5 && least_contrast(None, WHITE, None) >= 3.0);
    }

    #[test]
    fn a_cell_gives_back_the_paint_that_it_was_given() {
        for (hue, ..) in HUES {
            for role in [Role::Area, Role::Cursor, Role::Tint] {
                let paint = Paint { hue, strength: 42, role };
                assert_eq!(Paint::of(paint.into()), Some(paint));
            }
        }
    }
}
