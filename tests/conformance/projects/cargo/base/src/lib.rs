pub mod price;
pub mod sign;
