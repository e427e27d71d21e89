/* global it */
it('runs', () => console.log(`result ${navigator.pdfViewerEnabled}`));
