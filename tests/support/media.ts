import { crc32, deflateSync } from "node:zlib";

/** A grey PNG of the given size. */
export function png(width: number, height: number): Buffer {
  const word = (value: number) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const chunk = (type: string, data: Buffer) => {
    const body = Buffer.concat([Buffer.from(type), data]);
    return Buffer.concat([word(data.length), body, word(crc32(body))]);
  };
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", Buffer.concat([word(width), word(height), Buffer.from([8, 0, 0, 0, 0])])),
    chunk("IDAT", deflateSync(Buffer.alloc((width + 1) * height), { level: 0 })),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

/** A PDF with a line of text on each page. */
export function pdf(pages: string[]): Buffer {
  const objects = [
    "<</Type/Catalog/Pages 2 0 R>>",
    `<</Type/Pages/Count ${pages.length}/Kids[${pages.map((_, n) => `${4 + 2 * n} 0 R`).join(" ")}]>>`,
    "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ...pages.flatMap((text, n) => {
      const content = `BT /F 12 Tf 20 700 Td (${text}) Tj ET`;
      return [
        `<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>/Contents ${5 + 2 * n} 0 R>>`,
        `<</Length ${content.length}>>stream\n${content}\nendstream`,
      ];
    }),
  ];
  return pdfOf(objects);
}

/** A small PDF of forms that each draw the next ten times, eight deep. Reading it to the end would take for ever. */
export function endlessPdf(): Buffer {
  const drawing = (head: string, next: number) => {
    const content = next > 12 ? "BT /F 12 Tf (x) Tj ET" : "/X Do ".repeat(10);
    const resources = `/Resources<</Font<</F 3 0 R>>${next > 12 ? "" : `/XObject<</X ${next} 0 R>>`}>>`;
    return `<<${head}${resources}/Length ${content.length}>>stream\n${content}\nendstream`;
  };
  return pdfOf([
    "<</Type/Catalog/Pages 2 0 R>>",
    "<</Type/Pages/Count 1/Kids[13 0 R]>>",
    "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ...Array.from({ length: 9 }, (_, n) => drawing("/Type/XObject/Subtype/Form/BBox[0 0 612 792]", 5 + n)),
    "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</XObject<</X 4 0 R>>>>/Contents 14 0 R>>",
    "<</Length 5>>stream\n/X Do\nendstream",
  ]);
}

/** A PDF of three pages, two of which have damaged object headers. */
export function damagedPdf(): Buffer {
  return Buffer.from(pdf(["one", "two", "three"]).toString().replace(/\n([68]) 0 obj/g, "\n$1 0 xxx"));
}

/** A file of packed streams. */
export function packedPdf(...streams: (string | Buffer)[]): Buffer {
  const packed = streams.map((stream) => deflateSync(stream, { level: 1 }).toString("latin1"));
  return pdfOf(packed.map((stream) => `<</Filter/FlateDecode/Length ${stream.length}>>stream\n${stream}\nendstream`));
}

function pdfOf(objects: string[]): Buffer {
  let file = "%PDF-1.4\n";
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  objects.forEach((object, n) => {
    table += `${String(file.length).padStart(10, "0")} 00000 n \n`;
    file += `${n + 1} 0 obj\n${object}\nendobj\n`;
  });
  return Buffer.from(
    `${file}${table}trailer<</Size ${objects.length + 1}/Root 1 0 R>>\nstartxref\n${file.length}\n%%EOF`,
    "latin1",
  );
}
