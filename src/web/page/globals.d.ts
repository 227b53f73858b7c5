// index.html loads Chart.js as a classic script.
declare const Chart: typeof import('chart.js').Chart;
