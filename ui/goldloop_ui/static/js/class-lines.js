/**
 * Classes from text with one a line. A bare colon, as in `LOC:city`, is part of the name.
 * If they may be `nested`, an indented line is a child of the last line that is indented less.
 */
export function parseClasses(text, nested) {
  const above = [];
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.map((indented) => {
    const line = indented.trim();
    const parts = /^(.+?)\t(.*)$/.exec(line) ?? /^(.+?)(?:: |：)(.*)$/.exec(line);
    const parsed = parts ? { name: parts[1], definition: parts[2] } : { name: line };
    const indent = indented.search(/\S/);
    const parent = above.findLast((each) => each.indent < indent)?.name;
    above.push({ indent, name: parsed.name.trim() });
    return nested && parent ? { ...parsed, parent } : parsed;
  });
}
