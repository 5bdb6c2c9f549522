// What a user does on the page of `threadsim explore`. tests/suite/explore.rs starts the command, and then runs
// `node explore.mjs STORY URL` in the scenario's folder.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { control, idle, verdict, visit } from "../../.ci/chromium.mjs";

/** @typedef {import("../../.ci/chromium.mjs").Page} Page */

const THREADS = "servers.web.max_threads";

/**
 * @param {Page} page
 * @param {string} name
 */
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

/**
 * @param {Page} page
 * @param {string} id
 * @param {string} value
 */
async function type(page, id, value) {
  await control(page, id).field.fill(value);
  await page.keyboard.press("Enter");
}

/** @param {Page} page */
const figures = (page) => page.locator(".tiles > div:not(.bottleneck) > dd:first-of-type").allTextContents();

/**
 * Leaves taken.toml, taken.html, and taken.json with what the page showed.
 * @param {Page} page
 */
async function decide(page) {
  const threads = control(page, THREADS);
  assert.equal(await verdict(page), "Met");
  const first = await figures(page);
  await page.evaluate(() => {
    // Notes any moment at which an unsettled result bears a verdict.
    const check = () => {
      const early = "#answer:not(.pending) ~ #result:not(.settled), #result.rough :is(.met, .unclear, .missed)";
      if (document.querySelector(early)) console.error("a verdict on an unsettled result");
    };
    new MutationObserver(check).observe(document.body, { subtree: true, childList: true, attributes: true });
  });

  // The track foretells the verdict at each stop.
  await threads.slider.focus();
  await threads.row.locator('.track:not(:has([data-mark=""]))').waitFor();
  const marks = await threads.row.locator(".track i").evaluateAll((all) => all.map((it) => it.dataset.mark));
  for (let now = "Met"; now !== "Missed"; ) {
    await page.keyboard.press("ArrowLeft");
    now = await verdict(page);
    assert.equal(now.toLowerCase(), marks[Number(await threads.slider.inputValue())]);
  }
  const few = await threads.field.inputValue();
  const missed = await figures(page);

  await press(page, "Pin as baseline");
  await type(page, THREADS, "12");
  assert.equal(await verdict(page), "Met");
  const contrast = await page.locator("#contrast").innerText();
  assert.match(contrast, /^Against the baseline, this setting is better/);
  assert.match(await page.locator(".tiles .difference").first().innerText(), /^[−-]/);
  const shown = await figures(page);
  assert.notDeepEqual(shown, first);

  await press(page, "Undo");
  assert.deepEqual(
    [await verdict(page), await threads.field.inputValue(), await figures(page)],
    ["Missed", few, missed],
  );
  await page.keyboard.press("Control+Shift+Z");
  await page.waitForURL(new RegExp(`&${THREADS}=12$`));
  await page.reload();
  assert.deepEqual([await verdict(page), await threads.field.inputValue(), await figures(page)], ["Met", "12", shown]);
  assert.equal(await page.locator("#contrast").innerText(), contrast);

  await press(page, "Take away");
  await press(page, "Copy flags");
  await page.getByText("on the clipboard").waitFor();
  const flags = await page.evaluate(() => navigator.clipboard.readText());
  for (const [what, file] of Object.entries({ scenario: "taken.toml", report: "taken.html" })) {
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, `Download ${what}`)]);
    await download.saveAs(file);
  }
  writeFileSync("taken.json", JSON.stringify({ flags, shown }));
}

/** @param {Page} page */
async function stumble(page) {
  const threads = control(page, THREADS);
  await verdict(page);
  const first = await figures(page);

  await type(page, THREADS, "many");
  assert.match(await threads.row.locator(".problem:visible").innerText(), /^servers\.web\.max_threads: /);
  assert.match(await page.locator("#headline").innerText(), /^This is the result of the last valid settings/);
  assert.deepEqual(await figures(page), first);
  assert.ok(await page.locator("#scenario").isDisabled());
  await press(page, "Reset all");
  await threads.row.locator(".problem").waitFor({ state: "hidden" });

  // A whole drag is one step.
  await threads.slider.hover();
  await page.mouse.down();
  for (const x of [200, 250, 300]) await threads.slider.hover({ position: { x, y: 8 } });
  await page.mouse.up();
  assert.notEqual(await threads.field.inputValue(), "8");
  await press(page, "Undo");
  assert.equal(await threads.field.inputValue(), "8");

  // A second instance brings the switch for sharing, which must not end the drag.
  const count = control(page, "servers.web.count");
  await count.slider.hover({ position: { x: 8, y: 8 } });
  await page.mouse.down();
  for (const x of [100, 300]) {
    await count.slider.hover({ position: { x, y: 8 } });
    await verdict(page);
  }
  await page.mouse.up();
  assert.equal(await count.field.inputValue(), "8");
  await control(page, "sharing").list.waitFor();
  await press(page, "Undo");
  await control(page, "sharing").list.waitFor({ state: "detached" });

  await page.keyboard.press("/");
  await page.keyboard.type("web thr");
  assert.deepEqual(await page.locator(".control:visible label").allInnerTexts(), ["Threads"]);
  await page.keyboard.press("Enter");
  await page.keyboard.press("ArrowRight");
  assert.equal(await threads.field.inputValue(), "9");
  await type(page, THREADS, "11");
  for (const earlier of ["9", "8"]) {
    await page.keyboard.press("Control+Z");
    assert.equal(await threads.field.inputValue(), earlier);
  }
  await page.locator("#search").clear();

  await verdict(page);
  const plot = page.locator('[data-plot="latency"]');
  await plot.hover();
  assert.match(await page.locator("#tip:visible").innerText(), /p99\s+\d/);
  await page.mouse.move(0, 0);
  await plot.press("ArrowRight");
  assert.match(await page.locator("#tip:visible").innerText(), /^Time/);

  await control(page, "stress").list.selectOption({ index: 1 });
  assert.equal(await verdict(page), "Missed");
  assert.match(await page.locator("#headline").innerText(), /^While web-1 is down \(single point of failure\)/);
  await press(page, "Undo");

  const text = readFileSync("s.toml", "utf8");
  writeFileSync("s.toml", `${text}\n[oops`);
  await page.getByText("The file has an error").waitFor();
  assert.deepEqual([await verdict(page), await figures(page)], ["Met", first]);
  writeFileSync("s.toml", text.replace("max_threads = 8", "max_threads = 1"));
  await page.locator("#answer.missed").waitFor();
  assert.deepEqual([await threads.field.inputValue(), await page.locator(".notice").count()], ["1", 0]);

  // A change that the next version of the file refuses must not leave the verdict of this one.
  await type(page, "traffic.users.timeout", "5s");
  await verdict(page);
  writeFileSync("s.toml", text.replace("traffic.users", "traffic.public"));
  await page.locator("#label").getByText("No result").waitFor();
  assert.equal(await page.locator("#result.stale").count(), 1);
}

/**
 * At both widths, names stay text and nothing sticks out sideways.
 * @param {Page} page
 */
async function look(page) {
  await verdict(page);
  await press(page, "Pin as baseline");
  const slider = page.getByRole("slider", { name: /^Server .*Threads/ }).first();
  await slider.press("ArrowRight");
  await verdict(page);
  await idle(page);
  for (const width of [1440, 390]) {
    await page.setViewportSize({ width, height: 844 });
    await page.waitForFunction(() => {
      const svg = document.querySelector("#result svg");
      return Math.abs(Number(svg?.getAttribute("width")) - Number(svg?.parentElement?.clientWidth)) <= 1;
    });
    await page.locator('[data-plot="latency"]').first().hover();
    const tooWide = await page
      .locator("html, header, main, #controls")
      .evaluateAll((all) => all.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.id || it.tagName));
    assert.deepEqual(tooWide, [], `at ${width} px`);
  }
  assert.equal(await page.locator("body :is(script, img)").count(), 0);
  writeFileSync("text.txt", (await page.locator("body").textContent()) ?? "");
}

const [name, url = ""] = process.argv.slice(2);
const story = [decide, stumble, look].find((it) => it.name === name);
assert.ok(story, `there is no story ${name}`);
await visit(url, story);
