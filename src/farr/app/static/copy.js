// Word keeps only the styles that are written on each element, so a copied table gets those.

function styled(source) {
  const block = source.cloneNode(true);
  const originals = source.querySelectorAll("th, td");
  const table = block.querySelector("table");
  table.style.cssText = "border-collapse: collapse; border-top: 1pt solid; border-bottom: 1pt solid";
  block.querySelectorAll("th, td").forEach((cell, i) => {
    const { textAlign, fontWeight } = getComputedStyle(originals[i]);
    Object.assign(cell.style, { textAlign, fontWeight: fontWeight > 500 ? "bold" : "normal", padding: "2pt 6pt" });
    if (cell.matches(".farr-indent")) cell.style.paddingLeft = "16pt";
    if (cell.matches("thead tr:last-child *, [scope=colgroup]")) cell.style.borderBottom = "0.5pt solid";
  });
  for (const title of block.querySelectorAll(".farr-title")) title.style.fontWeight = "bold";
  for (const note of block.querySelectorAll(".farr-footnote")) note.style.fontSize = "9pt";
  return block.outerHTML;
}

export async function copy(source) {
  const forms = { "text/plain": source.innerText };
  if (source.querySelector("table")) forms["text/html"] = styled(source);
  const blobs = Object.entries(forms).map(([type, text]) => [type, new Blob([text], { type })]);
  await navigator.clipboard.write([new ClipboardItem(Object.fromEntries(blobs))]);
}
