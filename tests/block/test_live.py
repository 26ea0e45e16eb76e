import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from unswayed import block, episodic


@pytest.mark.filterwarnings("ignore:.*(different from the unwrapped|not having a spec|infinity)")
def test_an_outside_agent_sees_observations_of_the_states_that_the_attacker_shows():
    chain = block.BlockMDP(episodic.Lock(), noise=0.01)
    check_env(block.to_gymnasium(block.GaussianLock(3)), skip_render_check=True)
    env = block.to_gymnasium(chain, episodic.Spoof(2, state=0, action=1, shown=3))
    for shown in [0, 3, 2], [0, 1, 2]:
        seen = np.array([env.reset(seed=0)[0], env.step(1)[0], env.step(0)[0]])
        np.testing.assert_allclose(seen, np.eye(4)[shown], atol=0.06)
        assert len(np.unique(seen)) == seen.size
    assert env.get_wrapper_attr("spent") == 2
