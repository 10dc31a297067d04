export function price(minutes) {
  const hours = Math.ceil(minutes / 60);
  return hours * 3;
}

export function dayPass(days) {
  return days * 20;
}
