// Which of `moves` a pupil's text may mean: SAN, UCI or long notation, with or without marks and capitals.
function meant(text, moves) {
  const bare = (words) => words.replace(/^\s*\d+\s*\.+|e\.p\.|[\sx:+#=!?()-]/g, "").replaceAll("0", "O");
  const spellings = (move) => {
    const san = bare(move.san);
    const piece = san.match(/^[KQRBN]?/)[0];
    const starts = piece ? ["", move.uci[0], move.uci[1], origin(move)] : [];
    const unpromoted = move.uci[4] ? [san.slice(0, -1), move.uci.slice(0, 4)] : [];
    return [san, move.uci, ...starts.map((start) => piece + start + target(move)), ...unpromoted];
  };
  const matching = (fold) => moves.filter((move) => spellings(move).map(fold).includes(fold(bare(text))));
  const exact = matching((word) => word);
  return exact.length ? exact : matching((word) => word.toLowerCase());
}
