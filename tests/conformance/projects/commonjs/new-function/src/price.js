function price(minutes) {
  const hours = Math.ceil(minutes / 60);
  return hours * 3;
}
exports.price = price;

function dayPass(days) {
  return days * 20;
}
exports.dayPass = dayPass;
