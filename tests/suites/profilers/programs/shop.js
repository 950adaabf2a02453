// Spends CPU time in one function, keeps memory that another allocated, and then waits.
function hot() {
  let total = 0;
  for (let number = 0; number < 30_000_000; number++) total = (total * 31 + number) % 1_000_003;
  return total;
}

function grow() {
  return Array.from({ length: 2000 }, () => new Array(1000).fill(0));
}

globalThis.kept = [hot(), grow()];
setTimeout(() => {}, 200);
