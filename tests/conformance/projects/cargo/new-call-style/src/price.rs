pub struct Minutes(pub u32);

pub fn price(minutes: Minutes) -> u32 {
    let hours = (minutes.0 + 59) / 60;
    hours * 3
}
