export const STYLE = `
:root {
  color-scheme: light dark;
  font: 14px/1.45 system-ui, sans-serif;
  --ground: light-dark(#f4f5f7, #111317);
  --card: light-dark(#fff, #1a1d23);
  --ink: light-dark(#1b1e24, #e6e8ec);
  --faint: light-dark(#626a78, #98a0ad);
  --line: light-dark(#e3e6eb, #2b3039);
  --accent: light-dark(#3563c9, #7ea3f5);
  --good: light-dark(#1f8a70, #45bfa0);
  --warn: light-dark(#a8650b, #e9b04f);
  --bad: light-dark(#c2372e, #f27d74);
}
* { box-sizing: border-box }
body { max-width: 1240px; margin: 0 auto; padding: 20px 16px 48px; background: var(--ground); color: var(--ink) }
a { color: var(--accent); text-decoration: none }
a:hover { text-decoration: underline }
h1 { margin: 0; font-size: 1.35rem; letter-spacing: -.01em; overflow-wrap: anywhere }
h1 a { color: inherit }
h2 { margin: 0 0 8px; font-size: .95rem }
p { margin: 0 }
.note { color: var(--faint); font-size: .9rem; overflow-wrap: anywhere }
header { display: flex; flex-wrap: wrap; gap: 10px 24px; align-items: center; justify-content: space-between }
nav { display: flex; padding: 3px; border: 1px solid var(--line); border-radius: 9px; background: var(--card) }
nav a { padding: 4px 11px; border-radius: 6px; color: var(--faint); white-space: nowrap }
nav a[aria-current] { background: var(--accent); color: var(--card); font-weight: 600 }
#stopped { margin-top: 14px; color: var(--bad) }

.grid { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 14px; margin-top: 14px }
.grid.single { grid-template-columns: minmax(0, 1fr); gap: 4px }
.wide { grid-column: 1 / -1 }
.card { padding: 14px 16px; border: 1px solid var(--line); border-radius: 10px; background: var(--card) }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(145px, 1fr)); gap: 14px 20px }
.tiles + .note { margin-top: 10px }
.figure { font-size: 1.6rem; font-weight: 650; letter-spacing: -.02em; line-height: 1.25 }

.window + .window { margin-top: 12px }
.window > p:first-child { display: flex; justify-content: space-between; gap: 12px; overflow-wrap: anywhere }
.meter { height: 8px; margin: 4px 0; border-radius: 4px; background: var(--line); overflow: hidden }
.meter div { height: 100%; background: var(--tone, var(--good)) }
.window.warn { --tone: var(--warn) }
.window.bad { --tone: var(--bad) }
.window strong { color: var(--tone) }

.legend { display: flex; flex-wrap: wrap; gap: 0 14px; align-items: baseline }
.legend h2 { margin-right: auto }
.swatch { color: var(--faint); font-size: .85rem }
.swatch::before { content: "■ "; color: var(--colour) }
.card.turns svg { min-width: 900px; font-size: 11px }
.card svg { width: 100%; color: var(--faint); font-size: 11px }

.scroll + .note { margin: 4px 8px 0 }
.scroll { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: .92rem; font-variant-numeric: tabular-nums }
th, td { padding: 5px 8px; text-align: right; white-space: nowrap }
th { color: var(--faint); font-size: .8rem; font-weight: 500 }
td { border-top: 1px solid var(--line) }
.words { text-align: left }
td.words { max-width: 300px; overflow: hidden; text-overflow: ellipsis }
td.words:last-child { min-width: 220px; max-width: none; white-space: normal }
td.share { background: linear-gradient(90deg, #4c78d82e var(--share), transparent 0) }
tr.missed td:last-child { color: var(--warn) }
tr.failed td:last-child { color: var(--bad) }
tr.total { font-weight: 600 }

@media (max-width: 820px) { .grid { grid-template-columns: minmax(0, 1fr) } }
@media (max-width: 520px) {
  .card svg { font-size: 16px }
  .tiles { grid-template-columns: 1fr 1fr }
  nav a { padding: 4px 8px }
  .minor { display: none }
  td.words { max-width: 170px }
}`;
