import { withBirds } from "./data.js";

export default {
  mixins: [withBirds],
  props: ["slug"],
  computed: {
    bird() {
      return this.birds[this.slug];
    },
  },
  watch: {
    bird: (bird) => (document.title = bird.name),
  },
  template: `<article v-if="bird"><h1>{{ bird.name }}</h1><p>{{ bird.text }}</p></article>`,
};
