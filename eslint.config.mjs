import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['build/'] },
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'prefer-const': 'error', 'no-shadow': 'error' } },
  { files: ['src/web/page/**'], languageOptions: { globals: { ...globals.browser, Chart: 'readonly' } } },
  { files: ['tests/**', 'conf/**'], languageOptions: { sourceType: 'commonjs', globals: globals.node } },
];
