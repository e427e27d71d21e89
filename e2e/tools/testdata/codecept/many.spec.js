/* global Feature, Scenario, AfterSuite */
// CodeceptJS closes its pages and never its contexts, and goes on in the old context if it is refused a new one.
Feature('isolation');
let alone = 0;
for (let i = 0; i < 40; i++) {
  Scenario(`visit ${i}`, async ({ I }) => {
    I.amOnPage('/');
    if (await I.executeScript('localStorage.length') === 0) alone++;
    await I.executeScript('localStorage.seen = 1');
  });
}
AfterSuite(() => console.log('result', alone, 'alone'));
