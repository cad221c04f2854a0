/** Classes from text with one a line. A bare colon, as in `LOC:city`, is part of the name. */
export function parseClasses(text) {
  const lines = text.split("\n").map((line) => line.trim());
  return lines.filter(Boolean).map((line) => {
    const parts = /^(.+?)\t(.*)$/.exec(line) ?? /^(.+?)(?:: |：)(.*)$/.exec(line);
    return parts ? { name: parts[1], definition: parts[2] } : { name: line };
  });
}
