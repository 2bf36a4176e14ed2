// The filter above the table. Each term of a query must hold.
const lowered = (value) => String(value ?? "").toLowerCase();
const textsOf = (row) => (row.texts ??= row.values.map(lowered));
const partsOf = (row) => (row.parts ??= new Set(textsOf(row).flatMap((text, at) => (isNumeric[at] ? [] : text.split(/[^\p{L}\p{N}]+/u)))));
const COMPARISONS = { "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b, "=": (a, b) => a === b };

// A test of rows for "count<20" or "well=B02", or nothing if the term is not of that form.
function comparison(term) {
  const [, column, sign, wanted] = term.match(/^(.+?)(<=|>=|<|>|=)(.*)$/) ?? [];
  const at = data.columns.map(lowered).indexOf(column);
  if (at < 0) return null;
  if (!isNumeric[at] || wanted === "") return (row) => wanted === "" || COMPARISONS[sign](textsOf(row)[at], wanted);
  return (row) => !isEmpty(row.values[at]) && COMPARISONS[sign](Number(row.values[at]), Number(wanted));
}

// The strictest reading that finds anything, so that the well B02 is not also every name with those letters in it.
function words(term) {
  const readings = [(row) => textsOf(row).includes(term), (row) => partsOf(row).has(term)];
  return readings.find((test) => rows.some(test)) ?? ((row) => textsOf(row).some((text) => text.includes(term)));
}

function search(query) {
  const whole = lowered(query).trim();
  if (!whole) return () => true;
  const isValue = (row) => textsOf(row).includes(whole); // such as a condition with spaces in it
  if (rows.some(isValue)) return isValue;
  const terms = whole.replace(/\s*(<=|>=|<|>|=)\s*/g, "$1").match(/(?:"[^"]*"?|[^\s"])+/g).map((term) => term.replaceAll('"', ""));
  const tests = terms.filter(Boolean).map((term) => comparison(term) ?? words(term));
  return (row) => tests.every((test) => test(row));
}
